terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "workers" {
  type    = number
  default = 2000
}

# Spot workers, of which nine in ten are enough. Apply again to refill reclaimed ones.
resource "throttlesafe_instance_batch" "workers" {
  name               = "load-test-${terraform.workspace}"
  instance_count     = var.workers
  min_instance_count = ceil(var.workers * 0.9)

  ami                     = var.ami
  instance_type           = "c6i.large"
  fallback_instance_types = ["c6a.large", "c5.large"]
  subnet_ids              = var.subnet_ids

  instance_market_options {
    market_type = "spot"
  }

  tags = { Name = "load-test" }
}

# terraform output -raw inventory > inventory.ini
output "inventory" {
  value = join("\n", concat(["[workers]"], [
    for key, ip in throttlesafe_instance_batch.workers.private_ips : "worker-${key} ansible_host=${ip}" if ip != null
  ], [""]))
}
