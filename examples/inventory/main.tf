terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "workers" { default = 12 }

resource "throttlesafe_instance_batch" "workers" {
  name           = "workers"
  instance_count = var.workers
  member_tags    = { Name = "worker-{key}" }

  ami                    = var.ami
  instance_type          = "m6i.large"
  subnet_ids             = var.subnet_ids
  wait_for_status_checks = true
}

locals {
  workers = throttlesafe_instance_batch.workers
}

# Runs once for each member, and again when that member is replaced.
resource "terraform_data" "provision" {
  for_each         = local.workers.instance_ids
  triggers_replace = each.value

  provisioner "local-exec" {
    command = "echo worker-${each.key} ${local.workers.private_ips[each.key]} >> provisioned.txt"
  }
}

# What aws_instance.workers[*].private_ip would be.
output "private_ips" {
  value = [for key in local.workers.member_keys : local.workers.private_ips[key]]
}
