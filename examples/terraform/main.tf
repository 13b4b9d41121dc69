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

locals {
  stateful = var.data_volume_size != null

  client_script = split("\n", replace(file("${path.module}/../user-data.sh"), "\"services\"", "\"${var.pool_name}\""))

  # As in ../stateful/build-user-data.sh, the boot script is installed before the client's script runs.
  boot_files = "${path.module}/../stateful/files"
  installer = concat([
    for name in fileset(local.boot_files, "**") : <<-EOT
      mkdir -p /${dirname(name)} || exit
      cat >/${name} <<'END_OF_FILE' || exit
      ${file("${local.boot_files}/${name}")}END_OF_FILE
    EOT
  ], ["systemctl daemon-reload || exit"])

  user_data = join("\n", concat(
    [local.client_script[0]],
    local.stateful ? local.installer : [],
    slice(local.client_script, 1, length(local.client_script)),
  ))
}

resource "aws_launch_template" "client" {
  name                   = var.pool_name
  image_id               = var.image
  instance_type          = var.instance_type
  vpc_security_group_ids = var.security_group_ids
  user_data              = base64encode(local.user_data)

  # The policy follows $Default, so an apply is what begins a rollout.
  update_default_version = true

  iam_instance_profile {
    arn = aws_iam_instance_profile.node.arn
  }

  # Nodes are matched to instances by the ID that Nomad reads here.
  # The boot script of a stateful pool reads its ordinal and volume from the tags.
  metadata_options {
    http_endpoint          = "enabled"
    http_tokens            = "required"
    instance_metadata_tags = local.stateful ? "enabled" : "disabled"
  }

  block_device_mappings {
    device_name = var.root_device
    ebs {
      encrypted  = true
      kms_key_id = var.kms_key_arn
    }
  }
}
