# Spot instances, and on-demand ones in a zone that has no spot capacity.
scaling "spot" {
  enabled = true
  min     = 2
  max     = 100

  policy {
    check "cpu" {
      source = "nomad-apm"
      query  = "percentage-allocated_cpu"

      strategy "target-value" {
        target = 70
      }
    }

    target "aws-ec2" {
      aws_pool_name       = "spot"
      aws_launch_template = "nomad-client-spot"
      aws_subnet_ids      = "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb,subnet-0cccccccccccccccc"

      # The count is of instances, so match types of one size.
      aws_capacity_types = "spot,on-demand"
      aws_instance_types = "m*.xlarge"
      aws_tags           = "team=platform,environment=production"

      # Two instances stay on-demand. Any other goes back to spot once there is some.
      aws_on_demand_base = "2"
      consolidate        = "true"

      node_class = "spot"
      node_purge = "true"
      min_count  = "2"
    }
  }
}
