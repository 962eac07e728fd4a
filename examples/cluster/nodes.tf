variable "nodes" {
  description = "Each node's subnet, and a snapshot to restore its volume from. The volume that it had is then deleted."
  type        = map(object({ subnet_id = string, snapshot_id = optional(string) }))
}

# What each node keeps. The batch depends on these, so they take their zone from the subnet, not from the batch.
#
# create_before_destroy makes Terraform delete each only after the batch has let go of it.
# To rename a node, give each of the three a moved block. Without one, its volume is deleted.

data "aws_subnet" "node" {
  for_each = var.nodes
  id       = each.value.subnet_id
}

resource "aws_ebs_volume" "data" {
  for_each          = var.nodes
  availability_zone = data.aws_subnet.node[each.key].availability_zone
  snapshot_id       = each.value.snapshot_id
  size              = 100

  lifecycle { create_before_destroy = true }
}

resource "aws_network_interface" "node" {
  for_each  = var.nodes
  subnet_id = each.value.subnet_id

  lifecycle { create_before_destroy = true }
}

resource "aws_eip" "node" {
  for_each          = var.nodes
  domain            = "vpc"
  network_interface = aws_network_interface.node[each.key].id

  lifecycle { create_before_destroy = true }
}

locals {
  # The interface comes by way of the Elastic IP, so that a node has its address from its launch to its end.
  nodes = { for key in keys(var.nodes) : key => {
    volume_id    = aws_ebs_volume.data[key].id
    interface_id = aws_eip.node[key].network_interface
  } }
}
