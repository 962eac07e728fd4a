terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

provider "throttlesafe" {
  default_tags {
    tags = { team = "基盤" }
  }
}

resource "throttlesafe_instance_batch" "counted" {
  name           = "counted"
  instance_count = 2
  ami            = "ami-11111111"
  instance_type  = "m5.large"
}

resource "throttlesafe_instance_batch" "web" {
  name = "web"
  members = {
    adopted = {}
    named   = { tags = { Name = "named" } }
    special = { subnet_id = "subnet-c", instance_type = "c5.large", user_data = "own\r\n" }
  }
  adopt_instance_ids = { adopted = "i-0123456789abcdef0" }
  replace_triggers   = { named = "1" }
  min_instance_count = 2

  ami                     = "ami-11111111"
  instance_type           = "m5.large"
  fallback_instance_types = ["m5a.large"]
  subnet_ids              = ["subnet-a", "subnet-b"]
  vpc_security_group_ids  = ["sg-1"]
  target_group_arns       = ["arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"]
  tags                    = { env = "prod" }
  volume_tags             = { backup = "daily" }

  key_name                    = "ops"
  iam_instance_profile        = "web"
  user_data_base64            = "aGVsbG8="
  associate_public_ip_address = false
  availability_zone           = "sim-1a"
  placement_group             = "close"
  monitoring                  = true
  ebs_optimized               = true

  root_block_device {
    volume_size = 30
    volume_type = "gp3"
    iops        = 4000
    throughput  = 200
    encrypted   = true
    kms_key_id  = "alias/disks"
    tags        = { role = "root" }
  }
  ebs_block_device {
    device_name           = "/dev/sdf"
    snapshot_id           = "snap-1"
    delete_on_termination = false
  }
  metadata_options {
    http_endpoint               = "enabled"
    http_protocol_ipv6          = "disabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 2
    instance_metadata_tags      = "disabled"
  }
  instance_market_options {
    spot_options { max_price = "0.05" }
  }
  launch_template {
    name    = "base"
    version = "7"
  }
  rolling_update {
    max_surge       = 1
    max_unavailable = 1
    health_timeout  = "5m"
  }
  timeouts {
    create = "1h"
  }
}
