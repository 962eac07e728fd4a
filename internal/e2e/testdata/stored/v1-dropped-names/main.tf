terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

resource "throttlesafe_instance_batch" "web" {
  name          = "web"
  ami           = "ami-11111111"
  subnet_id     = "subnet-a"
  instance_type = "m5.large"

  members = { for n in range(3) : n => { private_ip = "10.9.0.1${n}", iam_instance_profile = "web" } }
}
