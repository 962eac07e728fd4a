# In a file whose name ends in .tfquery.hcl. Run terraform query, with Terraform 1.14 or later.
list "throttlesafe_instance_batch" "all" {
  provider = throttlesafe
  limit    = 1000
}
