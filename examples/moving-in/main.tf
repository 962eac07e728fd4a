terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arn" { type = string }

variable "instance_ids" {
  description = "The IDs of the aws_instance resources, in order: aws_instance.web[*].id."
  type        = list(string)
}

variable "wave" {
  type    = number
  default = 30
}

# Terraform forgets the old resources without destroying them. Without the second
# block it would deregister every instance.
removed {
  from = aws_instance.web
  lifecycle { destroy = false }
}

removed {
  from = aws_lb_target_group_attachment.web
  lifecycle { destroy = false }
}

resource "throttlesafe_instance_batch" "web" {
  name               = "web"
  instance_count     = length(var.instance_ids)
  adopt_instance_ids = { for n, id in var.instance_ids : n => id }

  ami               = var.ami
  instance_type     = "m5.large"
  subnet_ids        = var.subnet_ids
  target_group_arns = [var.target_group_arn]

  tags = { Name = "web" }

  rolling_update {
    max_surge = var.wave
  }
}
