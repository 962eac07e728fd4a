terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "instance_type" { default = "m6i.large" }
variable "root_size" { default = 20 }
variable "owner" { default = "storage" }

# A new image replaces one node at a time. Each replacement takes over the volume, and the interface with its Elastic IP.
resource "throttlesafe_instance_batch" "cluster" {
  name = "cluster"
  members = { for key, node in local.nodes : key => {
    network_interface_id = node.interface_id
    volume_attachments   = { "/dev/sdf" = node.volume_id }
    user_data            = replace(local.user_data, "SERIAL", replace(node.volume_id, "-", ""))
  } }

  ami           = var.ami
  instance_type = var.instance_type

  # The next node goes down only once this one's guest has written Ready = "true".
  ready_tag            = "Ready"
  iam_instance_profile = local.instance_profile

  # The script names the volume and runs only at first boot, so a node with another volume has to be rebuilt.
  user_data_replace_on_change = true

  tags        = { Owner = var.owner }
  member_tags = { Name = "{key}" }

  root_block_device {
    volume_size = var.root_size
  }
}

locals {
  # The guest boots before its volume is attached. On Nitro types, the disk's serial is the volume's ID without the dash.
  user_data = <<-EOT
    #!/bin/sh
    set -e
    # cloud-init runs the report at each later boot. At this one it runs last, whatever has failed.
    report=/var/lib/cloud/scripts/per-boot/report-ready
    echo ${filebase64("${path.module}/report-ready.sh")} | base64 -d > "$report"
    chmod +x "$report"
    trap '"$report"' EXIT

    disk=/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_SERIAL
    until [ -b "$disk" ]; do sleep 2; done
    # blkid exits with 2 only if the disk holds nothing that it knows.
    blkid -p "$disk" || { [ $? -eq 2 ] && mkfs.ext4 "$disk"; }
    mkdir -p /data
    echo "$disk /data auto defaults,nofail 0 2" >> /etc/fstab
    mount /data
  EOT
}
