terraform {
  required_providers {
    throttlesafe = { source = "throttlesafe/throttlesafe" }
  }
}

provider "throttlesafe" {
  region = "eu-west-1"

  default_tags {
    tags = { team = "platform" }
  }

  # Leave half of the account's API allowance to everyone else.
  rate_share = 0.5
}
