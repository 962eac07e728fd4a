terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "edited" { default = true }

resource "throttlesafe_instance_batch" "web" {
  name           = "web"
  ami            = var.edited ? "ami-22222222" : "ami-11111111"
  subnet_id      = "subnet-a"
  instance_count = var.edited ? 3 : 2
  instance_type  = "m5.large"
  user_data      = "echo one"

  replace_outdated_members = false
}
