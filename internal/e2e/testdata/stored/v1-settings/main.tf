terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

resource "throttlesafe_instance_batch" "web" {
  name          = "web"
  ami           = "ami-11111111"
  subnet_id     = "subnet-a"
  instance_type = "m5.large"

  members = { for n in range(3) : n => { private_ip = "10.9.0.1${n}", iam_instance_profile = "web" } }

  update_in_place         = true
  monitoring              = true
  ipv6_address_count      = 1
  disable_api_termination = true

  cpu_options {
    core_count       = 1
    threads_per_core = 1
  }

  capacity_reservation_specification {
    capacity_reservation_preference = "none"
  }
}
