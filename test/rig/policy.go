package rig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FixedPolicy returns a policy file that asks for count instances.
func FixedPolicy(count int, target map[string]string) string {
	return PolicyFile(0, max(count, 100), fmt.Sprintf(`
    check "fixed" {
      strategy "fixed-value" {
        value = %d
      }
    }`, count), target)
}

// DemandCheck returns a check that follows the plugin's metric for a pool.
func DemandCheck(pool string) string {
	return fmt.Sprintf(`
    check "demand" {
      source = "aws-ec2"
      query  = "needed_nodes/%s"
      strategy "pass-through" {}
    }`, pool)
}

// PolicyFile returns a policy file with the given check blocks, evaluated every two seconds. Less would
// leave a busy machine too little time for the first Status, and the agent would then drop the policy.
func PolicyFile(minCount, maxCount int, checks string, target map[string]string) string {
	return fmt.Sprintf(`
scaling %q {
  enabled = true
  min     = %d
  max     = %d

  policy {
    evaluation_interval = "2s"
    cooldown            = "1s"
%s

    target "aws-ec2" {
%s    }
  }
}
`, poolName(target), minCount, maxCount, checks, attributes(target))
}

// poolName returns the name of the pool or group that a target block is for.
func poolName(target map[string]string) string {
	return cmp.Or(target["aws_pool_name"], target["aws_asg_name"])
}

func attributes(config map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(config)) {
		fmt.Fprintf(&text, "      %s = %q\n", key, config[key])
	}
	return text.String()
}
