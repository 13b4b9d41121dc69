package awselb

import (
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
)

func TestOneBadTargetFailsAloneAndCostsFewCalls(t *testing.T) {
	targets := lo.Times(batchSize, func(n int) cloud.Target { return cloud.Target{Instance: "i-" + strconv.Itoa(n)} })
	for _, code := range []string{codeInvalidTarget, codeTooManyGroups, codeTooManyTargets} {
		calls := 0
		failures := inBatches(targets, func(batch []types.TargetDescription) error {
			calls++
			if slices.ContainsFunc(batch, func(d types.TargetDescription) bool { return *d.Id == "i-77" }) {
				return &cloud.Error{Code: code}
			}
			return nil
		})
		assert.Equal(t, []string{"i-77"}, lo.Map(failures, func(f cloud.Failure, _ int) string { return f.Instance }))
		assert.Less(t, calls, 20)
	}
}
