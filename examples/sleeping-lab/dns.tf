variable "domain" { default = "lab.example.com" }

resource "aws_route53_zone" "lab" {
  name = var.domain
}

# A parked seat has no public address. One that was stopped by hand is started by
# instance_state, so its address is unknown in the plan rather than null.
resource "aws_route53_record" "seat" {
  for_each = toset(var.parked ? [] : throttlesafe_instance_batch.lab.member_keys)
  zone_id  = aws_route53_zone.lab.zone_id
  name     = "seat-${each.key}.${var.domain}"
  type     = "A"
  ttl      = 60
  records  = [throttlesafe_instance_batch.lab.public_ips[each.key]]
}
