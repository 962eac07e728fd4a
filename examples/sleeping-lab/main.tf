terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "seats" { default = 120 }

variable "parked" {
  description = "True stops every seat for the night. Disks and private addresses stay."
  default     = false
}

resource "throttlesafe_instance_batch" "lab" {
  name           = "sleeping-lab"
  instance_count = var.seats
  instance_state = var.parked ? "stopped" : "running"
  member_tags    = { Name = "seat-{key}" }

  ami                         = var.ami
  instance_type               = "t3.medium"
  subnet_ids                  = var.subnet_ids
  associate_public_ip_address = true

  metadata_options {
    instance_metadata_tags = "enabled"
  }

  # One script for all, so that the seats share launch calls. The tag comes just after launch.
  user_data = <<-SCRIPT
    #!/bin/sh
    imds=http://169.254.169.254/latest
    until token=$(curl -sf -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' $imds/api/token) &&
      name=$(curl -sf -H "X-aws-ec2-metadata-token: $token" $imds/meta-data/tags/instance/Name); do
      sleep 2
    done
    hostnamectl set-hostname "$name"
  SCRIPT
}
