# The autoscaler as a Nomad job. Its workload identity is its token, so there is
# no secret to keep. That needs Nomad 1.6.10, 1.7.7 or later.
#
# Upload a zip from `make dist` to a place that clients can reach. Then, from this folder:
#
#   nomad acl policy apply -namespace default -job autoscaler autoscaler nomad-acl-policy.hcl
#   nomad job run -var plugin_url=... -var plugin_sha256=... autoscaler.nomad.hcl

variable "plugin_url" {
  type        = string
  description = "The URL of aws-ec2_<version>_linux_amd64.zip."
}

variable "plugin_sha256" {
  type        = string
  description = "The zip's checksum, from SHA256SUMS."
}

job "autoscaler" {
  group "autoscaler" {
    # The node's instance role needs iam-policy.json. Run the agent outside the pool, so
    # that the pool's work does not get that role. The plugin never scales in its own node.
    constraint {
      attribute = "${node.class}"
      operator  = "!="
      value     = "services"
    }

    constraint {
      attribute = "${attr.cpu.arch}"
      value     = "amd64"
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
        source      = var.plugin_url
        destination = "local/plugins"

        options {
          checksum = "sha256:${var.plugin_sha256}"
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
