terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# It reads neither hashicorp/aws's block nor its default_tags: repeat what that sets.
provider "throttlesafe" {}

variable "instance_ids" {
  description = "From the output of that name, before the move."
  type        = list(string)
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

module "nodes" {
  source     = "../modules/batch"
  ami        = var.ami
  subnet_ids = var.subnet_ids

  adopt_instance_ids = var.instance_ids
}

output "instance_ids" { value = module.nodes.instance_ids }
output "volume_ids" { value = module.nodes.volume_ids }
