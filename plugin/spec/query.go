package spec

import (
	"fmt"
	"strings"
)

const (
	// Driver is the name of the plugin, of its driver and of its binary.
	Driver = "aws-ec2"
	// MetricArg is the argument with which the agent starts the binary as its metric.
	MetricArg  = "apm"
	metricName = "needed_nodes"
)

// Query returns the metric's query for a pool.
func Query(pool string) string { return metricName + "/" + pool }

// ParseQuery returns the pool that a query of the metric names.
func ParseQuery(query string) (pool string, err error) {
	metric, pool, _ := strings.Cut(tidy(query), "/")
	metric = strings.ReplaceAll(tidy(metric), "-", "_")
	pool = tidy(pool)
	if !strings.EqualFold(metric, metricName) || pool == "" {
		return "", fmt.Errorf("query = %s: not a query of this metric; "+
			"write %q, with the policy's aws_pool_name or aws_asg_name", quote(query), Query("<pool>"))
	}
	return pool, nil
}
