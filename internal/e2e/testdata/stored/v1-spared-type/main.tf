terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "edited" { default = true }

resource "throttlesafe_instance_batch" "web" {
  name           = "web"
  ami            = "ami-11111111"
  subnet_id      = "subnet-a"
  instance_count = var.edited ? 3 : 2
  instance_type  = var.edited ? "c5.large" : "m5.large"
  user_data      = var.edited ? "echo two" : "echo one"

  replace_outdated_members = false
}
