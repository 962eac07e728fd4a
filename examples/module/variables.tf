variable "enabled" {
  description = "With false, the module makes nothing."
  type        = bool
  default     = true
}

variable "name" {
  description = "The batch's name, which also begins each machine's Name tag."
  type        = string
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "instance_type" {
  type    = string
  default = "m6i.large"
}

variable "machines" {
  description = "The machines by name. What one leaves out is null, and so the batch's value."
  type = map(object({
    instance_type = optional(string)
    key_name      = optional(string)
    tags          = optional(map(string))
    root_block_device = optional(object({
      volume_size = optional(number)
      volume_type = optional(string)
    }))
    ebs_block_device = optional(list(object({
      device_name = string
      volume_size = number
      encrypted   = optional(bool, true)
    })))
    instance_market_options = optional(object({
      market_type = optional(string, "spot")
    }))
  }))
}
