terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "seats" {
  type    = number
  default = 120
}

variable "dropped" {
  description = "Seats that are no longer needed, such as [\"seat-007\"]."
  type        = list(string)
  default     = []
}

variable "rebuilds" {
  description = "Add or change an entry to rebuild a seat, such as { seat-003 = \"disk full\" }."
  type        = map(string)
  default     = {}
}

locals {
  seats = setsubtract([for n in range(var.seats) : format("seat-%03d", n + 1)], var.dropped)
}

resource "throttlesafe_instance_batch" "lab" {
  name             = "training-lab"
  members          = { for seat in local.seats : seat => { tags = { Name = seat } } }
  replace_triggers = var.rebuilds

  ami                         = var.ami
  instance_type               = "t3.medium"
  subnet_ids                  = var.subnet_ids
  associate_public_ip_address = true
}

# Stands for whatever needs a seat's address, such as a DNS record.
# A seat that is stopped has no public address.
resource "terraform_data" "login" {
  for_each = throttlesafe_instance_batch.lab.public_ips
  input    = each.value
}
