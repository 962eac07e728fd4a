output "instance_ids" {
  description = "Each machine's ID, by its name."
  value       = local.instance_ids
}

output "private_ips" {
  description = "The machines' addresses, in the order of their names."
  value       = [for key in local.keys : local.private_ips[key]]
}
