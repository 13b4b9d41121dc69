# Batch work. The pool sits at zero, gets the nodes that waiting jobs need, and gives
# them up once they are idle. `make demo` runs this file, with shorter times.
scaling "batch" {
  enabled = true
  min     = 0
  max     = 50

  policy {
    # The metric counts instances that are booting, so nothing has to wait for them.
    cooldown_on_scale_up = "1s"

    check "demand" {
      source = "aws-ec2"
      query  = "needed_nodes/batch"

      strategy "pass-through" {}
    }

    target "aws-ec2" {
      aws_pool_name       = "batch"
      aws_launch_template = "nomad-client"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      # Each new node is of the first of these that its work fits on.
      aws_instance_types = "m5.large,m5.xlarge"

      # The template's user data must give clients this class.
      node_class = "batch"

      node_idle_time          = "5m"
      node_filter_ignore_init = "true"
      node_purge              = "true"
    }
  }
}
