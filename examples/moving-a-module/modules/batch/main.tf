# A module has to name the provider itself, or Terraform looks for hashicorp/throttlesafe.
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "adopt_instance_ids" { type = list(string) }

removed {
  from = aws_instance.node
  lifecycle { destroy = false }
}

removed {
  from = aws_volume_attachment.data
  lifecycle { destroy = false }
}

resource "throttlesafe_instance_batch" "nodes" {
  name = "nodes"
  members = { for n, subnet in var.subnet_ids : n => {
    subnet_id          = subnet
    volume_attachments = { "/dev/sdf" = aws_ebs_volume.data[n].id }
  } }
  adopt_instance_ids = { for n, id in var.adopt_instance_ids : n => id }

  ami           = var.ami
  instance_type = "m5.large"
  member_tags   = { Name = "node-{key}" }
}

data "aws_subnet" "node" {
  count = length(var.subnet_ids)
  id    = var.subnet_ids[count.index]
}

resource "aws_ebs_volume" "data" {
  count             = length(var.subnet_ids)
  availability_zone = data.aws_subnet.node[count.index].availability_zone
  size              = 10
}

resource "aws_eip" "node" {
  count    = length(var.subnet_ids)
  domain   = "vpc"
  instance = throttlesafe_instance_batch.nodes.instance_ids[count.index]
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
