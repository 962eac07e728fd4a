terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

resource "throttlesafe_instance_batch" "web" {
  name = "web"
  members = {
    a = { ami = "ami-22222222", placement_partition_number = 2, volume_tags = { disk = "a" } }
    b = {}
  }

  ami             = "ami-11111111"
  instance_type   = "t3.micro"
  subnet_id       = "subnet-a"
  placement_group = "spread"
  tenancy         = "dedicated"

  member_tags       = { Name = "web-{key}" }
  instance_state    = "stopped"
  source_dest_check = false
  resize_in_place   = true
  max_terminations  = 0

  credit_specification {
    cpu_credits = "standard"
  }
}
