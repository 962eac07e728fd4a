terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# Finds the batch of the inventory example from another workspace.
data "throttlesafe_instance_batch" "workers" {
  name = "workers"
}

output "private_ips" {
  value = { for key, worker in data.throttlesafe_instance_batch.workers.instances : key => worker.private_ip }
}
