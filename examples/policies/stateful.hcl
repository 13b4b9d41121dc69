# Services that keep data. Despite the file's name, this is not what the manual calls a
# stateful pool, because it has no data volumes. Nodes are never replaced for drift or
# age, and a scale-in takes only a node that holds no data.
#
# For a stateful pool, use database.hcl. It gives each member an EBS volume that moves
# to its successor, so nodes are replaced and keep their data.
#
# What happens to the data depends on where it is:
#   CSI volume            It follows the allocation, within the volume's zone.
#   dynamic host volume   Its node is kept, whether or not a job uses it.
#   static host volume    Its node is kept once a service has written to it.
#
# A node with data is also kept if its client goes down. To replace one and lose its
# data, tag the instance nomad-autoscaler:retire with the value "force".
scaling "stateful" {
  enabled = true
  min     = 3
  max     = 9

  policy {
    cooldown = "30m"

    check "memory" {
      source = "nomad-apm"
      query  = "percentage-allocated_memory"

      strategy "target-value" {
        target = 60
      }
    }

    target "aws-ec2" {
      aws_pool_name       = "stateful"
      aws_launch_template = "nomad-client-stateful"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      node_class = "stateful"

      # A zonal volume needs a node in its zone.
      min_per_zone = "1"

      # The newest names go first, so stateful-0 to stateful-2 stay.
      node_selector_strategy = "highest_ordinal"

      # Time for a database to shut down, and for a client to come back from a reboot.
      node_drain_deadline = "1h"
      node_join_timeout   = "30m"
    }
  }
}
