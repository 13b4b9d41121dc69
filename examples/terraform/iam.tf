data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

locals {
  partition = data.aws_partition.current.partition

  from_ec2 = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = local.partition == "aws-cn" ? "ec2.amazonaws.com.cn" : "ec2.amazonaws.com" } }]
  })

  parameter = startswith(var.image, "resolve:ssm:") ? trimprefix(trimprefix(var.image, "resolve:ssm:"), "/") : null

  # The statements that have a placeholder, and what takes its place. Those with none are left out.
  resources = {
    PassTheNodeRole           = [aws_iam_role.node.arn]
    UseTheVolumeKey           = compact([var.kms_key_arn])
    UseThePlacementGroup      = []
    UseTheReservation         = []
    UseTheGroupOfReservations = []
    ReadTargetGroups          = length(var.target_group_arns) > 0 ? ["*"] : []
    ChangeTheTargetGroups     = var.target_group_arns
    ResolveTheImage = local.parameter == null ? [] : [format("arn:%s:ssm:*:%s:parameter/%s", local.partition,
    startswith(local.parameter, "aws/") ? "" : data.aws_caller_identity.current.account_id, local.parameter)]
  }

  policy_files = concat(["iam-policy.json", "iam-policy-optional.json"], local.stateful ? ["iam-policy-stateful.json"] : [])

  # The examples allow writes to any pool. The module's policy allows them to this one alone.
  statements = flatten([for name in local.policy_files : jsondecode(
    replace(file("${path.module}/../${name}"), "nomad-autoscaler:pool\": [\"*\"]", "nomad-autoscaler:pool\": [${jsonencode(var.pool_name)}]")
  ).Statement])
}

resource "aws_iam_role" "node" {
  name               = "${var.pool_name}-node"
  assume_role_policy = local.from_ec2
}

resource "aws_iam_instance_profile" "node" {
  name = aws_iam_role.node.name
  role = aws_iam_role.node.name
}

# The user data finds the Nomad servers by their tag.
resource "aws_iam_role_policy" "node" {
  role = aws_iam_role.node.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "ec2:DescribeInstances", Resource = "*" }]
  })
}

resource "aws_iam_policy" "agent" {
  name = "${var.pool_name}-autoscaler"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for s in local.statements : merge(s, { Resource = try(local.resources[s.Sid], s.Resource) })
      if length(try(local.resources[s.Sid], s.Resource)) > 0
    ]
  })
}

resource "aws_iam_role" "agent" {
  name               = aws_iam_policy.agent.name
  assume_role_policy = local.from_ec2
}

resource "aws_iam_role_policy_attachment" "agent" {
  role       = aws_iam_role.agent.name
  policy_arn = aws_iam_policy.agent.arn
}

resource "aws_iam_instance_profile" "agent" {
  name = aws_iam_role.agent.name
  role = aws_iam_role.agent.name
}

resource "aws_iam_service_linked_role" "launching" {
  for_each         = toset(var.create_service_linked_roles ? ["spot.amazonaws.com", "ec2fleet.amazonaws.com"] : [])
  aws_service_name = each.key
}
