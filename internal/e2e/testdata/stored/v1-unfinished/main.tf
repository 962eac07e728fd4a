
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}
resource "throttlesafe_instance_batch" "web" {
  instance_count    = 6
  subnet_ids        = ["subnet-a", "subnet-b", "subnet-c"]
  target_group_arns = ["arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"]
  name              = "web"
  ami               = "ami-11111111"
  instance_type     = "m5.large"
}
