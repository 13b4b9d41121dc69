mock_provider "aws" {
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/workers-node" }
  }
  mock_resource "aws_iam_policy" {
    defaults = { arn = "arn:aws:iam::111122223333:policy/workers-autoscaler" }
  }
  mock_resource "aws_iam_instance_profile" {
    defaults = { arn = "arn:aws:iam::111122223333:instance-profile/workers-node" }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
}

variables {
  pool_name          = "workers"
  image              = "ami-0123456789abcdef0"
  subnet_ids         = ["subnet-0a1b2c3d", "subnet-4e5f6a7b"]
  security_group_ids = ["sg-0a1b2c3d"]
}

run "plain" {
  assert {
    condition     = strcontains(aws_iam_policy.agent.policy, aws_iam_role.node.arn) && length(regexall("123456789012|kms:|ssm:|elasticloadbalancing:", aws_iam_policy.agent.policy)) == 0
    error_message = "The policy should pass the node's role, and hold no placeholder and no optional part."
  }
  assert {
    condition     = strcontains(base64decode(aws_launch_template.client.user_data), "node_class = \"${output.node_class}\"")
    error_message = "The nodes should have the class that the policy is given."
  }
}

run "with_a_key_and_a_parameter" {
  variables {
    image       = "resolve:ssm:/images/nomad"
    kms_key_arn = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
  }
  assert {
    condition     = strcontains(aws_iam_policy.agent.policy, var.kms_key_arn) && strcontains(aws_iam_policy.agent.policy, ":111122223333:parameter/images/nomad")
    error_message = "The policy should name the key and the parameter."
  }
}

run "behind_a_load_balancer" {
  variables {
    target_group_arns = ["arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/api/0123456789abcdef"]
  }
  assert {
    condition     = strcontains(aws_iam_policy.agent.policy, output.aws_target_group_arns) && strcontains(aws_iam_policy.agent.policy, "DescribeTargetHealth") && !strcontains(aws_iam_policy.agent.policy, "targetgroup/web")
    error_message = "The policy should allow reading target groups, and changing only that one."
  }
}

run "writes_only_to_its_own_pool" {
  assert {
    condition     = length(regexall("nomad-autoscaler:pool\":\\[\"workers\"\\]", aws_iam_policy.agent.policy)) == length(regexall("nomad-autoscaler:pool", aws_iam_policy.agent.policy)) && strcontains(aws_iam_policy.agent.policy, "nomad-autoscaler:pool")
    error_message = "Every condition on the pool's tag should name this pool."
  }
}

run "in_china" {
  override_data {
    target = data.aws_partition.current
    values = { partition = "aws-cn" }
  }
  variables {
    image = "resolve:ssm:/images/nomad"
  }
  assert {
    condition     = strcontains(aws_iam_policy.agent.policy, "arn:aws-cn:ssm:") && !strcontains(aws_iam_policy.agent.policy, "arn:aws:ec2") && strcontains(aws_iam_role.node.assume_role_policy, "ec2.amazonaws.com.cn")
    error_message = "The policies should name the account's partition, or any."
  }
}

run "without_data_volumes" {
  variables {
    kms_key_arn = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
  }
  assert {
    condition     = length(regexall("ec2:\\w+Volume", aws_iam_policy.agent.policy)) == 0
    error_message = "The policy should allow no call on volumes."
  }
  assert {
    condition     = base64decode(aws_launch_template.client.user_data) == replace(file("../user-data.sh"), "\"services\"", "\"workers\"")
    error_message = "The user data should be the client's script alone."
  }
  assert {
    condition     = aws_launch_template.client.metadata_options[0].instance_metadata_tags == "disabled"
    error_message = "The instances should not see their tags."
  }
  assert {
    condition     = output.aws_data_volume_size == "" && output.aws_data_volume_kms_key == ""
    error_message = "The keys of data volumes should be empty."
  }
}

run "with_data_volumes" {
  variables {
    data_volume_size  = 100
    image             = "resolve:ssm:/images/nomad"
    kms_key_arn       = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    target_group_arns = ["arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/api/0123456789abcdef"]
  }
  assert {
    condition     = alltrue([for call in ["DescribeVolumes", "CreateVolume", "AttachVolume", "ModifyVolume"] : strcontains(aws_iam_policy.agent.policy, "ec2:${call}")])
    error_message = "The policy should allow the calls on volumes."
  }
  assert {
    condition     = length(regexall("nomad-autoscaler:pool\":\\[\"workers\"\\]", aws_iam_policy.agent.policy)) == length(regexall("nomad-autoscaler:pool", aws_iam_policy.agent.policy))
    error_message = "Every condition on the pool's tag should name this pool."
  }
  assert {
    condition     = length(aws_iam_policy.agent.policy) <= 6144
    error_message = "IAM takes a managed policy of at most 6,144 characters."
  }
  assert {
    condition     = aws_launch_template.client.metadata_options[0].instance_metadata_tags == "enabled"
    error_message = "The boot script needs the instance's tags."
  }
  assert {
    condition = length(fileset("../stateful/files", "**")) > 0 && alltrue([
      for name in fileset("../stateful/files", "**") :
      strcontains(base64decode(aws_launch_template.client.user_data), "\ncat >/${name} <<'END_OF_FILE' || exit\n${file("../stateful/files/${name}")}END_OF_FILE\n")
    ])
    error_message = "The user data should install each file as it is."
  }
  assert {
    condition     = can(regex("(?s)^#!/bin/bash\n.*\nsystemctl daemon-reload .*node_class = \"workers\".*systemctl enable --now nomad", base64decode(aws_launch_template.client.user_data)))
    error_message = "The user data should start Nomad last."
  }
  assert {
    condition     = length(base64decode(aws_launch_template.client.user_data)) <= 16384
    error_message = "EC2 takes at most 16 KB of user data."
  }
  assert {
    condition     = output.aws_data_volume_size == "100" && output.aws_data_volume_kms_key == var.kms_key_arn
    error_message = "The outputs should be the keys of the data volumes."
  }
}

run "with_a_size_that_is_not_whole" {
  command = plan
  variables {
    data_volume_size = 0.5
  }
  expect_failures = [var.data_volume_size]
}
