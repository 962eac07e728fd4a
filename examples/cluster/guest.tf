# A node may write one tag, on its own instance. It cannot speak for another, or touch the batch's own tags.

resource "aws_iam_role" "node" {
  name_prefix = "cluster-node-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "report" {
  role   = aws_iam_role.node.name
  policy = file("${path.module}/guest-policy.json")
}

resource "aws_iam_instance_profile" "node" {
  name_prefix = "cluster-node-"
  role        = aws_iam_role_policy.report.role
}

locals {
  instance_profile = aws_iam_instance_profile.node.name
}
