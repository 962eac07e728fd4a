terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_id" { type = string }
variable "cidr" { type = string }
variable "size" { default = 60 }

variable "roles" {
  description = "The first fifth of the members are control nodes, and the rest workers."
  type        = map(object({ security_group_id = string, instance_profile = string }))
}

locals {
  role_of = [for n in range(var.size) : n < var.size / 5 ? "control" : "worker"]
}

resource "throttlesafe_instance_batch" "range" {
  name = "range"
  members = { for n, role in local.role_of : "${role}-${n}" => {
    private_ip             = cidrhost(var.cidr, 10 + n)
    vpc_security_group_ids = [var.roles[role].security_group_id]
    iam_instance_profile   = var.roles[role].instance_profile
  } }

  ami           = var.ami
  instance_type = "m6i.large"
  subnet_id     = var.subnet_id
  member_tags   = { Name = "{key}" }

  rolling_update {
    max_unavailable = 6
  }
}
