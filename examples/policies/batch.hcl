# Batch work. The pool sits at zero, gets the nodes that waiting jobs need, and gives
# them up once they are idle. `make demo` runs this file, with a shorter idle time.
scaling "batch" {
  enabled = true
  min     = 0
  max     = 50

  policy {
    # Work waits for one evaluation and one boot. Keep the cooldown short, because the
    # cooldown after a scale-in holds growth back too. node_idle_time slows scale-in instead.
    evaluation_interval = "10s"
    cooldown            = "1s"

    check "demand" {
      source = "aws-ec2"
      query  = "needed_nodes/batch"

      strategy "pass-through" {}
    }

    target "aws-ec2" {
      aws_pool_name       = "batch"
      aws_launch_template = "nomad-client"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      # Each new node gets the matching type that costs least for the work that it takes.
      aws_instance_types = "m*,c*,r*"
      aws_instance_vcpus = "2-16"

      # The pool grows no further than this, whatever the sizes.
      max_vcpus = "400"

      # The template's user data must give clients this class.
      node_class = "batch"

      node_idle_time          = "5m"
      node_filter_ignore_init = "true"
      node_purge              = "true"
    }
  }
}
