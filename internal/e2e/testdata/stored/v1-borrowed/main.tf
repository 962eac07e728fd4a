terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

# The create failed after it had tagged the instance to adopt.
resource "throttlesafe_instance_batch" "web" {
  name               = "web"
  instance_count     = 2
  ami                = "ami-11111111"
  instance_type      = "m5.large"
  subnet_id          = "subnet-a"
  adopt_instance_ids = { 0 = "i-0123456789abcdef0" }
  target_group_arns  = ["arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"]
}
