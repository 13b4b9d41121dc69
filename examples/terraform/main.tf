# One pool's launch template, the roles of its nodes and of the agent, and the agent's
# IAM policy. The module reads the policies and the user data from the folder above it.

terraform {
  required_version = ">= 1.6"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

resource "aws_launch_template" "client" {
  name                   = var.pool_name
  image_id               = var.image
  instance_type          = var.instance_type
  vpc_security_group_ids = var.security_group_ids
  user_data              = base64encode(replace(file("${path.module}/../user-data.sh"), "\"services\"", "\"${var.pool_name}\""))

  # The policy follows $Default, so an apply is what begins a rollout.
  update_default_version = true

  iam_instance_profile {
    arn = aws_iam_instance_profile.node.arn
  }

  # Nodes are matched to instances by the ID that Nomad reads here.
  metadata_options {
    http_endpoint          = "enabled"
    http_tokens            = "required"
    instance_metadata_tags = "disabled"
  }

  block_device_mappings {
    device_name = var.root_device
    ebs {
      encrypted  = true
      kms_key_id = var.kms_key_arn
    }
  }
}
