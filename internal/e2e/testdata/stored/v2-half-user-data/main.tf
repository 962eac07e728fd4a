terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "script" { default = "echo new" }

resource "throttlesafe_instance_batch" "web" {
  name           = "web"
  ami            = "ami-11111111"
  instance_type  = "m5.large"
  subnet_id      = "subnet-a"
  instance_count = 3
  user_data      = var.script
}
