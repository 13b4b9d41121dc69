# The autoscaler as a Nomad job. Its workload identity is its token, so there is
# no secret to keep. That needs Nomad 1.6.10, 1.7.7 or later.
#
# Upload what `make dist` writes to a place that clients can reach. Then, from this folder:
#
#   nomad acl policy apply -namespace default -job autoscaler autoscaler nomad-acl-policy.hcl
#   nomad job run -var dist_url=https://files.example.com/aws-ec2 -var plugin_version=1.0.0 autoscaler.nomad.hcl

variable "dist_url" {
  type        = string
  description = "The URL of the folder that holds the zips and SHA256SUMS."
}

variable "plugin_version" {
  type        = string
  description = "The version in the zips' names."
}

job "autoscaler" {
  group "autoscaler" {
    # The node's instance role needs iam-policy.json. The plugin never scales in
    # the node that it runs on, but a node outside the pool keeps that role from other work.
    constraint {
      attribute = "${node.class}"
      operator  = "!="
      value     = "services"
    }

    task "autoscaler" {
      driver = "docker"

      config {
        image   = "hashicorp/nomad-autoscaler:0.5.0"
        command = "nomad-autoscaler"
        args = [
          "agent",
          "-config", "${NOMAD_TASK_DIR}/agent.hcl",
          "-plugin-dir", "${NOMAD_TASK_DIR}/plugins",
          "-policy-dir", "${NOMAD_TASK_DIR}/policies",
        ]

        # By default, the instance role is out of reach from behind a bridge.
        network_mode = "host"
      }

      identity {
        env = true
      }

      env {
        NOMAD_ADDR = "unix://${NOMAD_SECRETS_DIR}/api.sock"
      }

      artifact {
        source      = "${var.dist_url}/aws-ec2_${var.plugin_version}_linux_${attr.cpu.arch}.zip"
        destination = "local/plugins"

        options {
          checksum = "file:${var.dist_url}/SHA256SUMS"
        }
      }

      template {
        data        = file("agent.hcl")
        destination = "local/agent.hcl"
      }

      template {
        data        = file("policies/services.hcl")
        destination = "local/policies/services.hcl"
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
