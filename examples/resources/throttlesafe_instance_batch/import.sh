# The import ID is the batch's name or, if several batches have that, its ID.
# The next apply is an in-place update that replaces nothing.
terraform import throttlesafe_instance_batch.web web-prod
