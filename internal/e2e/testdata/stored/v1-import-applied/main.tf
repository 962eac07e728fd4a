terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "edited" { default = true }

resource "throttlesafe_instance_batch" "web" {
  name          = "web"
  ami           = "ami-11111111"
  subnet_id     = "subnet-a"
  instance_type = "m5.large"
  user_data     = "echo shared"
  key_name      = "ops"

  members = {
    address = { private_ip = "10.9.0.10", volume_attachments = { "/dev/sdf" = "vol-0a" } }
    own     = { instance_type = "c5.large", user_data = "echo own" }
    plain   = {}
  }

  availability_zone = var.edited ? "sim-1a" : null

  metadata_options {
    http_endpoint = var.edited ? "enabled" : null
    http_tokens   = "required"
  }

  root_block_device {
    volume_size = var.edited ? 8 : null
  }
}
