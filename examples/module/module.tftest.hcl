# terraform test runs this without an AWS account. It needs Terraform 1.11 or later.
mock_provider "throttlesafe" {
  # The real provider knows member_keys in a plan, and for_each needs that. A mock has to be told.
  override_during = plan

  mock_resource "throttlesafe_instance_batch" {
    defaults = {
      member_keys  = ["db", "web"]
      instance_ids = { db = "i-0001", web = "i-0002" }
      private_ips  = { db = "10.0.0.11", web = "10.0.0.12" }
    }
  }
}

variables {
  name       = "shop"
  ami        = "ami-12345678"
  subnet_ids = ["subnet-12345678"]
  machines = {
    db  = { ebs_block_device = [{ device_name = "/dev/sdf", volume_size = 500 }] }
    web = {}
  }
}

run "every_disk_is_encrypted_and_every_machine_provisioned" {
  command = plan

  assert {
    condition     = throttlesafe_instance_batch.this[0].members.db.ebs_block_device[0].encrypted
    error_message = "A data disk is not encrypted by default."
  }

  assert {
    condition     = terraform_data.provision["web"].triggers_replace == "i-0002"
    error_message = "The provisioner does not follow its own machine."
  }
}

run "disabled_makes_nothing" {
  command = plan

  variables {
    enabled = false
  }

  assert {
    condition     = length(throttlesafe_instance_batch.this) == 0 && length(output.instance_ids) == 0
    error_message = "The module is disabled, and still has machines."
  }
}
