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
output "interface_ids" { value = module.nodes.interface_ids }
output "volume_ids" { value = module.nodes.volume_ids }
