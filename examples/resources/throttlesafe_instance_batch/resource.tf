variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

resource "throttlesafe_instance_batch" "web" {
  name           = "web-prod"
  instance_count = 500
  ami            = var.ami
  instance_type  = "m6i.large"
  subnet_ids     = var.subnet_ids

  tags = { Name = "web" }

  root_block_device {
    volume_type = "gp3"
    volume_size = 20
  }
}

output "private_ips" {
  value = throttlesafe_instance_batch.web.private_ips
}
