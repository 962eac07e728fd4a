variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arn" { type = string }

resource "aws_instance" "node" {
  count         = length(var.subnet_ids)
  ami           = var.ami
  instance_type = "m5.large"
  subnet_id     = var.subnet_ids[count.index]
  tags          = { Name = "node-${count.index}" }

  provisioner "local-exec" {
    command = "echo ${self.id} >> provisioned.txt"
  }
}

resource "aws_ebs_volume" "data" {
  count             = length(var.subnet_ids)
  availability_zone = aws_instance.node[count.index].availability_zone
  size              = 10
}

resource "aws_volume_attachment" "data" {
  count       = length(var.subnet_ids)
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.data[count.index].id
  instance_id = aws_instance.node[count.index].id
}

resource "aws_eip" "node" {
  count    = length(var.subnet_ids)
  domain   = "vpc"
  instance = aws_instance.node[count.index].id
}

resource "aws_lb_target_group_attachment" "node" {
  count            = length(var.subnet_ids)
  target_group_arn = var.target_group_arn
  target_id        = aws_instance.node[count.index].id
}

output "instance_ids" { value = aws_instance.node[*].id }
output "interface_ids" { value = aws_instance.node[*].primary_network_interface_id }
output "volume_ids" { value = aws_ebs_volume.data[*].id }
