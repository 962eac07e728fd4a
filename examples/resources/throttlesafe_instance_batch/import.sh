# The import ID is the batch's name. The next apply is an in-place update that replaces nothing.
terraform import throttlesafe_instance_batch.web web-prod
