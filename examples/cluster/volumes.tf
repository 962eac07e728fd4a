resource "aws_ebs_volume" "data" {
  for_each          = toset(throttlesafe_instance_batch.cluster.member_keys)
  availability_zone = throttlesafe_instance_batch.cluster.availability_zones[each.key]
  size              = 100
}

# Terraform detaches the volume of every node that is to be replaced before the roll begins.
# That is why the nodes are upgraded one apply at a time.
resource "aws_volume_attachment" "data" {
  for_each    = aws_ebs_volume.data
  device_name = "/dev/sdf"
  volume_id   = each.value.id
  instance_id = throttlesafe_instance_batch.cluster.instance_ids[each.key]
}
