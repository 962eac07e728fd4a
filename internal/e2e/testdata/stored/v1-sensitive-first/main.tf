terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "secret" {
  sensitive = true
  default   = "hunter2"
}

resource "throttlesafe_instance_batch" "web" {
  name          = "web"
  ami           = "ami-11111111"
  instance_type = "m5.large"
  subnet_id     = "subnet-a"

  members = {
    a = { user_data = "password=${var.secret}", tags = { n = 1 } }
    b = { tags = { n = 2 } }
  }
}
