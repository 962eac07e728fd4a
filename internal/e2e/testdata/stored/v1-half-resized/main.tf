terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "type" { default = "c5.large" }
variable "size" { default = 20 }

resource "throttlesafe_instance_batch" "web" {
  name            = "web"
  ami             = "ami-11111111"
  subnet_id       = "subnet-a"
  instance_count  = 3
  instance_type   = var.type
  resize_in_place = true

  root_block_device {
    volume_size = var.size
  }
}
