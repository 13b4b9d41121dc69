# Long-running services, evenly across three zones. `make demo` runs this file as it is.
scaling "services" {
  enabled = true
  min     = 3
  max     = 30

  policy {
    check "memory" {
      source = "nomad-apm"
      query  = "percentage-allocated_memory"

      strategy "target-value" {
        target = 70
      }
    }

    target "aws-ec2" {
      aws_pool_name       = "services"
      aws_launch_template = "nomad-client"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      # What the metric measures. The template's user data must give clients this class.
      node_class = "services"
      node_purge = "true"

      # The metric fails on an empty pool, so the plugin starts the first nodes.
      min_per_zone = "1"

      # A new default version of the template rolls out, a quarter of the pool at a time.
      replace_drifted = "true"
      max_surge       = "25%"
    }
  }
}
