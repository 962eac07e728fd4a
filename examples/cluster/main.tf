terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "nodes" { default = 9 }
variable "instance_type" { default = "m6i.large" }
variable "root_size" { default = 20 }
variable "owner" { default = "storage" }

variable "node_amis" {
  description = "To upgrade, add one node at a time, such as { node-0 = \"ami-…\" }. After the last, move the image to var.ami and empty this."
  type        = map(string)
  default     = {}
}

variable "max_terminations" { default = 1 }

locals {
  # A node that has one subnet keeps its zone, and so its volume, when it is replaced.
  subnets = { for n in range(var.nodes) : "node-${n}" => element(var.subnet_ids, n) }
}

resource "throttlesafe_instance_batch" "cluster" {
  name    = "cluster"
  members = { for key, subnet in local.subnets : key => { subnet_id = subnet, ami = lookup(var.node_amis, key, null) } }

  ami              = var.ami
  instance_type    = var.instance_type
  resize_in_place  = true
  max_terminations = var.max_terminations

  tags        = { Owner = var.owner }
  member_tags = { Name = "{key}" }

  root_block_device {
    volume_size = var.root_size
  }
}
