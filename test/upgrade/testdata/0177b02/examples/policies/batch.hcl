# Batch work, which cannot move: a node goes only once its jobs have finished.
scaling "batch" {
  enabled = true
  min     = 1
  max     = 50

  policy {
    check "cpu" {
      source = "nomad-apm"
      query  = "percentage-allocated_cpu"

      strategy "target-value" {
        target = 80
      }
    }

    target "aws-ec2" {
      aws_pool_name       = "batch"
      aws_launch_template = "nomad-client-batch"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      node_class             = "batch"
      node_selector_strategy = "empty_ignore_system"
      node_purge             = "true"

      # Longer than the longest job, for one that starts just before a drain does.
      node_drain_deadline = "6h"

      # Nomad's metric fails on an empty pool. To go down to 0, measure
      # blocked evaluations with another APM, such as Prometheus.
      min_count = "1"
    }
  }
}
