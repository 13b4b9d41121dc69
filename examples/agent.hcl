# The autoscaler agent's config. Run it from this folder:
#
#   make -C .. install PLUGIN_DIR="$PWD/plugins"
#   nomad-autoscaler agent -config agent.hcl -plugin-dir plugins -policy-dir policies
#
# The agent finds Nomad through NOMAD_ADDR and NOMAD_TOKEN, and hands both to
# the plugin. The token needs nomad-acl-policy.hcl.

policy {
  # These defaults suit policies that follow the load. A policy on needed_nodes sets shorter times.
  default_evaluation_interval = "30s"
  default_cooldown            = "2m"

  # The example policies are files. Reading policies from Nomad jobs would need more rights.
  source "nomad" {
    enabled = false
  }
}

apm "nomad-apm" {
  driver = "nomad-apm"

  config = {
    # Without this key, the metric fails while any node drains, and the pool cannot grow.
    node_filter_ignore_drain = "true"
  }
}

# The plugin's own metric, needed_nodes/<pool>. It is the same binary.
apm "aws-ec2" {
  driver = "aws-ec2"
  args   = ["apm"]
}

target "aws-ec2" {
  driver = "aws-ec2"

  # Credentials come from the AWS SDK's default chain, and need iam-policy.json.
  config = {
    aws_region = "us-east-1"
  }
}

strategy "target-value" {
  driver = "target-value"
}
