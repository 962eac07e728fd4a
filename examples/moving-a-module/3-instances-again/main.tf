terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arn" { type = string }

module "nodes" {
  source           = "../modules/instances"
  ami              = var.ami
  subnet_ids       = var.subnet_ids
  target_group_arn = var.target_group_arn
}

output "instance_ids" { value = module.nodes.instance_ids }
output "volume_ids" { value = module.nodes.volume_ids }

# Both from the outputs of those names, before the move.
variable "instance_ids" { type = list(string) }
variable "volume_ids" { type = list(string) }

removed {
  from = module.nodes.throttlesafe_instance_batch.nodes
  lifecycle { destroy = false }
}

removed {
  from = module.nodes.aws_network_interface.node
  lifecycle { destroy = false }
}

removed {
  from = module.nodes.terraform_data.provision
  lifecycle { destroy = false }
}

import {
  for_each = var.instance_ids
  to       = module.nodes.aws_instance.node[each.key]
  id       = each.value
}

import {
  for_each = var.instance_ids
  to       = module.nodes.aws_volume_attachment.data[each.key]
  id       = "/dev/sdf:${var.volume_ids[each.key]}:${each.value}"
}
