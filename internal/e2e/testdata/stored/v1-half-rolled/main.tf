
terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}
resource "throttlesafe_instance_batch" "web" {
  members = {
    m0 = { tags = { Name = "m0" } }
    m1 = { tags = { Name = "m1" } }
    m2 = { tags = { Name = "m2" } }
    m3 = { tags = { Name = "m3" } }
    m4 = { tags = { Name = "m4" } }
    m5 = { tags = { Name = "m5" } }
  }
  subnet_id         = "subnet-a"
  target_group_arns = ["arn:aws:elasticloadbalancing:us-east-1:111111111111:targetgroup/web/1"]
  ami               = "ami-22222222"
  rolling_update {
    max_surge       = 2
    max_unavailable = 0
  }
  name          = "web"
  instance_type = "m5.large"
}
