terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "options" { default = true }

resource "throttlesafe_instance_batch" "web" {
  name           = "web"
  ami            = "ami-11111111"
  subnet_id      = "subnet-a"
  instance_count = 3
  instance_type  = "m5.large"
  user_data      = "hello"
  key_name       = "ops"

  availability_zone = var.options ? "sim-1a" : null

  root_block_device {
    volume_size = var.options ? 8 : null
  }
}
