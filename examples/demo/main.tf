terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# The IDs are made up: `make demo` applies this to the simulator.
resource "throttlesafe_instance_batch" "web" {
  name           = "web-demo"
  instance_count = 500
  ami            = "ami-0123456789abcdef0"
  instance_type  = "m6i.large"
  subnet_ids     = ["subnet-0a", "subnet-0b", "subnet-0c"]

  tags = { Name = "web" }
}

output "running" {
  value = throttlesafe_instance_batch.web.running_count
}
