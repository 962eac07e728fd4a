terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "size" { default = 1000 }

variable "hardened" {
  description = "Apply with false, and then with true. No member is stopped or replaced."
  default     = false
}

resource "throttlesafe_instance_batch" "fleet" {
  name           = "fleet"
  instance_count = var.size

  ami           = var.ami
  instance_type = "m6i.large"
  subnet_ids    = var.subnet_ids

  max_terminations = 0

  iam_instance_profile = var.hardened ? "fleet-least-privilege" : "fleet"

  metadata_options {
    http_tokens = var.hardened ? "required" : "optional"
  }

  root_block_device {
    volume_type = var.hardened ? "gp3" : "gp2"
  }
}
