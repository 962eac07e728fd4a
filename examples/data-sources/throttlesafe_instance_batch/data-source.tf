terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# Finds a batch that another workspace manages.
data "throttlesafe_instance_batch" "workers" {
  name = "workers"
}

output "private_ips" {
  value = { for key, worker in data.throttlesafe_instance_batch.workers.instances : key => worker.private_ip }
}
