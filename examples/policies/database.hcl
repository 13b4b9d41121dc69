# A stateful pool: each member has an EBS volume of its own, which outlives its instances.
# docs/stateful.md sets it up, and ../stateful/database.nomad.hcl is a job for it.
#
# For data that is on the nodes' own disks, or on CSI volumes, see stateful.hcl.
scaling "database" {
  enabled = true
  min     = 3
  max     = 7

  policy {
    evaluation_interval = "10s"
    cooldown            = "1s"

    # One member for each ordinal, up to the highest that a job asks for.
    # So the job's count sets the size of the pool, between min and max.
    check "members" {
      source = "aws-ec2"
      query  = "needed_nodes/database"

      strategy "pass-through" {}
    }

    target "aws-ec2" {
      aws_pool_name = "database"

      # The template must enable InstanceMetadataTags, and install the boot script.
      aws_launch_template = "nomad-client-database"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      # In GiB. This key makes the pool stateful. A larger value grows the volumes.
      aws_data_volume_size = "100"

      # The plugin starts the first three members, before any job asks for them.
      min_count = "3"

      node_class              = "database"
      node_purge              = "true"
      node_filter_ignore_init = "true"

      # A new default version of the template rolls out, one member at a time.
      replace_drifted = "true"
    }
  }
}
