# A module has to name the provider itself, or Terraform looks for hashicorp/throttlesafe.
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arn" { type = string }
variable "adopt_instance_ids" { type = list(string) }

removed {
  from = aws_instance.node
  lifecycle { destroy = false }
}

removed {
  from = aws_volume_attachment.data
  lifecycle { destroy = false }
}

removed {
  from = aws_lb_target_group_attachment.node
  lifecycle { destroy = false }
}

resource "throttlesafe_instance_batch" "nodes" {
  name = "nodes"
  members = { for n in range(length(var.subnet_ids)) : n => {
    network_interface_id = aws_eip.node[n].network_interface
    volume_attachments   = { "/dev/sdf" = aws_ebs_volume.data[n].id }
  } }
  adopt_instance_ids = { for n, id in var.adopt_instance_ids : n => id }

  ami               = var.ami
  instance_type     = "m5.large"
  target_group_arns = [var.target_group_arn]
  member_tags       = { Name = "node-{key}" }
}

resource "aws_network_interface" "node" {
  count       = length(var.subnet_ids)
  subnet_id   = var.subnet_ids[count.index]
  description = "node-${count.index}"
  lifecycle { create_before_destroy = true }
}

resource "aws_eip" "node" {
  count             = length(var.subnet_ids)
  domain            = "vpc"
  network_interface = aws_network_interface.node[count.index].id
  lifecycle { create_before_destroy = true }
}

data "aws_subnet" "node" {
  count = length(var.subnet_ids)
  id    = var.subnet_ids[count.index]
}

resource "aws_ebs_volume" "data" {
  count             = length(var.subnet_ids)
  availability_zone = data.aws_subnet.node[count.index].availability_zone
  size              = 10
  lifecycle { create_before_destroy = true }
}

# The adopted instances have been provisioned already.
resource "terraform_data" "provision" {
  for_each         = throttlesafe_instance_batch.nodes.instance_ids
  triggers_replace = each.value

  provisioner "local-exec" {
    command = contains(var.adopt_instance_ids, each.value) ? "true" : "echo ${each.value} >> provisioned.txt"
  }
}

output "instance_ids" { value = [for n in range(length(var.subnet_ids)) : throttlesafe_instance_batch.nodes.instance_ids[n]] }
output "volume_ids" { value = aws_ebs_volume.data[*].id }
