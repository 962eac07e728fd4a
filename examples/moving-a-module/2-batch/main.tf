terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# It reads neither hashicorp/aws's block nor its default_tags: repeat what that sets.
provider "throttlesafe" {}

# Both from the outputs of those names, before the move.
variable "instance_ids" { type = list(string) }
variable "interface_ids" { type = list(string) }

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arn" { type = string }

module "nodes" {
  source           = "../modules/batch"
  ami              = var.ami
  subnet_ids       = var.subnet_ids
  target_group_arn = var.target_group_arn

  adopt_instance_ids = var.instance_ids
}

import {
  for_each = var.interface_ids
  to       = module.nodes.aws_network_interface.node[each.key]
  id       = each.value
}

output "instance_ids" { value = module.nodes.instance_ids }
output "volume_ids" { value = module.nodes.volume_ids }
