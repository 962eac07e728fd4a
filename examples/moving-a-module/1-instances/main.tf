variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

module "nodes" {
  source     = "../modules/instances"
  ami        = var.ami
  subnet_ids = var.subnet_ids
}

output "instance_ids" { value = module.nodes.instance_ids }
output "volume_ids" { value = module.nodes.volume_ids }
