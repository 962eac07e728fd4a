# What each node keeps. The batch depends on these, so they take their zone from the subnet, not from the batch.

data "aws_subnet" "node" {
  for_each = { for n in range(var.nodes) : "node-${n}" => element(var.subnet_ids, n) }
  id       = each.value
}

resource "aws_ebs_volume" "data" {
  for_each          = data.aws_subnet.node
  availability_zone = each.value.availability_zone
  size              = 100
}

resource "aws_network_interface" "node" {
  for_each  = data.aws_subnet.node
  subnet_id = each.value.id
}

resource "aws_eip" "node" {
  for_each          = aws_network_interface.node
  domain            = "vpc"
  network_interface = each.value.id
}

locals {
  nodes = { for key, volume in aws_ebs_volume.data : key => { volume_id = volume.id, interface_id = aws_network_interface.node[key].id } }
}
