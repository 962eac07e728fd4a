# A module has to name the provider itself, or Terraform looks for hashicorp/throttlesafe.
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

resource "throttlesafe_instance_batch" "this" {
  count = var.enabled ? 1 : 0

  name        = var.name
  members     = var.machines
  member_tags = { Name = "${var.name}-{key}" }

  ami           = var.ami
  instance_type = var.instance_type
  subnet_ids    = var.subnet_ids

  # This holds for a machine that gives its own volume_size, too.
  root_block_device {
    encrypted = true
  }
}

locals {
  # A conditional keeps the keys, and the IDs of the members that stay, known in a plan.
  # With try(), one new member would make the whole map unknown.
  keys         = var.enabled ? throttlesafe_instance_batch.this[0].member_keys : []
  instance_ids = var.enabled ? throttlesafe_instance_batch.this[0].instance_ids : {}
  private_ips  = var.enabled ? throttlesafe_instance_batch.this[0].private_ips : {}
}

# Runs once for each member, and again when that member is replaced.
resource "terraform_data" "provision" {
  for_each         = toset(local.keys)
  triggers_replace = local.instance_ids[each.key]

  provisioner "local-exec" {
    command = "echo ${each.key} ${local.private_ips[each.key]} >> provisioned.txt"
  }
}
