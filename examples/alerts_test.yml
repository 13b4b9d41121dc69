# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'aws_ec2_ready{pool="web"}', values: 0+0x20}
      - {series: 'aws_ec2_ready{pool="db"}', values: 1+0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: PoolNotReady}
      - eval_time: 16m
        alertname: PoolNotReady
        exp_alerts:
          - exp_labels: {pool: web}
            exp_annotations: {summary: "The agent has not scaled web for 15 minutes. Run aws-ec2 status."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_attention{pool="web", reason="launch-refused"}', values: 1+0x15 stale 1+0x25}
    alert_rule_test:
      - {eval_time: 20m, alertname: PoolNeedsAttention}
      - eval_time: 31m
        alertname: PoolNeedsAttention
        exp_alerts:
          - exp_labels: {pool: web}
            exp_annotations: {summary: "Something in web will not mend by itself. Run aws-ec2 status."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_waiting_allocations{pool="web", reason="pool-limit"}', values: 3+0x15}
      - {series: 'aws_ec2_waiting_allocations{pool="db", reason="low-priority"}', values: 3+0x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: PoolAtLimit}
      - eval_time: 11m
        alertname: PoolAtLimit
        exp_alerts:
          - exp_labels: {pool: web, reason: pool-limit}
            exp_annotations: {summary: "Work waits, and max_vcpus or max_hourly_cost keeps web from growing. Run aws-ec2 status."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_oldest_removal_seconds{pool="web"}', values: 0+60x130}
    alert_rule_test:
      - {eval_time: 100m, alertname: PoolRemovalStuck}
      - eval_time: 125m
        alertname: PoolRemovalStuck
        exp_alerts:
          - exp_labels: {pool: web}
            exp_annotations: {summary: "A node of web has been leaving for over two hours."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_read_failing{pool="web", read="work"}', values: 1+0x20}
      - {series: 'aws_ec2_read_failing{pool="web", read="prices"}', values: 1+0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: PoolReadFailing}
      - eval_time: 16m
        alertname: PoolReadFailing
        exp_alerts:
          - exp_labels: {pool: web, read: work}
            exp_annotations: {summary: "The work read of web keeps failing. See the agent's log."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_ready{pool="web"}', values: 1+0x10}
      - {series: 'aws_ec2_ready{pool="db"}', values: 1+0x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: PoolNotEvaluated}
      - eval_time: 30m
        alertname: PoolNotEvaluated
        exp_alerts:
          - exp_labels: {pool: web}
            exp_annotations: {summary: "The agent is down, or has dropped the policy of web."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_waiting_allocations{pool="web", reason="waiting-work"}', values: 3+0x40}
      - {series: 'aws_ec2_waiting_allocations{pool="db", reason="has-room"}', values: 3+0x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: PoolNotGrowing}
      - eval_time: 31m
        alertname: PoolNotGrowing
        exp_alerts:
          - exp_labels: {pool: web, reason: waiting-work}
            exp_annotations: {summary: "Work has waited 30 minutes for new nodes of web. Is the pool at max?"}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_zone_failed{pool="web", zone="us-east-1a"}', values: 0 0 1 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: PoolZoneFailed}
      - eval_time: 2m
        alertname: PoolZoneFailed
        exp_alerts:
          - exp_labels: {pool: web, zone: us-east-1a}
            exp_annotations: {summary: "us-east-1a has failed, and web does without it. Run aws-ec2 status."}

  - interval: 1m
    input_series:
      - {series: 'aws_ec2_paused{pool="web"}', values: 1+0x250}
      - {series: 'aws_ec2_paused{pool="db"}', values: 1+0x120 0+0x130}
    alert_rule_test:
      - {eval_time: 230m, alertname: PoolPaused}
      - eval_time: 245m
        alertname: PoolPaused
        exp_alerts:
          - exp_labels: {pool: web}
            exp_annotations: {summary: "web has been paused for four hours. If that is no longer meant, run aws-ec2 resume."}
