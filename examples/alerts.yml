# Prometheus alert rules for the gauges that metrics_address serves.
# The runbook in docs/monitoring.md says what to do about each.
groups:
  - name: aws-ec2
    rules:
      - alert: PoolNotReady
        expr: aws_ec2_ready == 0
        for: 15m
        annotations:
          summary: The agent has not scaled {{ $labels.pool }} for 15 minutes. Run aws-ec2 status.

      # A launch that EC2 refuses leaves the gauge for a moment, each time that it is tried again.
      - alert: PoolNeedsAttention
        expr: sum by (pool) (max_over_time(aws_ec2_attention[3m])) > 0
        for: 30m
        annotations:
          summary: Something in {{ $labels.pool }} will not mend by itself. Run aws-ec2 status.

      - alert: PoolPaused
        expr: aws_ec2_paused == 1
        for: 4h
        annotations:
          summary: "{{ $labels.pool }} has been paused for four hours. If that is no longer meant, run aws-ec2 resume."

      - alert: PoolZoneFailed
        expr: aws_ec2_zone_failed == 1
        annotations:
          summary: "{{ $labels.zone }} has failed, and {{ $labels.pool }} does without it. Run aws-ec2 status."

      - alert: PoolNotGrowing
        expr: aws_ec2_waiting_allocations{reason="waiting-work"} > 0
        for: 30m
        annotations:
          summary: Work has waited 30 minutes for new nodes of {{ $labels.pool }}. Is the pool at max?

      - alert: PoolAtLimit
        expr: aws_ec2_waiting_allocations{reason="pool-limit"} > 0
        for: 10m
        annotations:
          summary: Work waits, and max_vcpus or max_hourly_cost keeps {{ $labels.pool }} from growing. Run aws-ec2 status.

      - alert: PoolRemovalStuck
        expr: aws_ec2_oldest_removal_seconds > 2 * 3600
        annotations:
          summary: A node of {{ $labels.pool }} has been leaving for over two hours.

      - alert: PoolReadFailing
        expr: aws_ec2_read_failing{read!="prices"} == 1
        for: 15m
        annotations:
          summary: The {{ $labels.read }} read of {{ $labels.pool }} keeps failing. See the agent's log.

      # This also fires for a day after you remove a policy.
      - alert: PoolNotEvaluated
        expr: max by (pool) (max_over_time(aws_ec2_ready[1d])) unless on (pool) aws_ec2_ready
        for: 10m
        annotations:
          summary: The agent is down, or has dropped the policy of {{ $labels.pool }}.
