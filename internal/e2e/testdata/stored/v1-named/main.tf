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
  user_data     = "echo shared"

  members = {
    address   = { private_ip = "10.9.0.10", volume_attachments = { "/dev/sdf" = "vol-0a", "/dev/sdg" = "vol-0b" } }
    interface = { network_interface_id = "eni-0a", volume_attachments = { "/dev/sdf" = "vol-0c" } }
    own       = { instance_type = "c5.large", user_data = "echo own", iam_instance_profile = "web", availability_zone = "sim-1a" }
    packed    = { user_data = base64gzip("#cloud-config\n") }
    plain     = {}
  }
}
