package awselb

import (
	"context"
	"errors"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// batchSize is how many targets AWS's own load balancer controller sends in one call. The API states no limit.
const batchSize = 200

// Register adds targets to a target group, and returns a failure for each target that it could not add.
func (c *Client) Register(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return inBatches(targets, func(batch []types.TargetDescription) error {
		_, err := c.register(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &arn, Targets: batch})
		return err
	})
}

// Deregister starts the targets' deregistration delay, and returns a failure for each target for which it could not.
// An instance that AWS no longer knows is no failure.
func (c *Client) Deregister(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	failures := inBatches(targets, func(batch []types.TargetDescription) error {
		_, err := c.deregister(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &arn, Targets: batch})
		return err
	})
	return slices.DeleteFunc(failures, func(f cloud.Failure) bool { return isUnknownInstance(f.Cause) })
}

// CanChange tests the rights to register and to deregister targets. Neither call has a dry run, so CanChange names
// an instance that does not exist. If AWS objects to that instance, it has allowed the call.
func (c *Client) CanChange(ctx context.Context, arn string) error {
	madeUp := []cloud.Target{{Instance: awsapi.NoInstance}}
	registerErr := errorUnlessInvalid("RegisterTargets", c.Register(ctx, arn, madeUp))
	deregisterErr := errorUnlessInvalid("DeregisterTargets", c.Deregister(ctx, arn, madeUp))
	return errors.Join(registerErr, deregisterErr)
}

// errorUnlessInvalid returns the first failure as an error, unless AWS only found the request invalid.
func errorUnlessInvalid(action string, failures []cloud.Failure) error {
	if len(failures) == 0 {
		return nil
	}
	cause := failures[0].Cause
	if cause.Code == codeInvalidTarget || cause.Code == codeValidation {
		return nil
	}
	return service.Failed(action, cause)
}

// inBatches sends the targets, and returns a failure for each that AWS refused. One bad target fails its whole
// batch, so such a batch is halved and sent again until the bad target is alone.
func inBatches(targets []cloud.Target, send func([]types.TargetDescription) error) (failures []cloud.Failure) {
	for batch := range slices.Chunk(targets, batchSize) {
		err := send(descriptionsOf(batch))
		if err == nil {
			continue
		}
		cause := service.Cause(err)
		if len(batch) > 1 && mayBlameOneTarget(cause) {
			half := len(batch) / 2
			failures = append(failures, inBatches(batch[:half], send)...)
			failures = append(failures, inBatches(batch[half:], send)...)
			continue
		}
		for _, target := range batch {
			failures = append(failures, cloud.Failure{Instance: target.Instance, Cause: cause})
		}
	}
	return failures
}

func descriptionsOf(targets []cloud.Target) []types.TargetDescription {
	return lo.Map(targets, func(t cloud.Target, _ int) types.TargetDescription {
		return types.TargetDescription{Id: &t.Instance, Port: lo.EmptyableToPtr(int32(t.Port))}
	})
}

// mayBlameOneTarget reports whether the other targets of a failed batch might succeed without one of them.
func mayBlameOneTarget(cause cloud.Error) bool {
	return isUnknownInstance(cause) || cause.Code == codeTooManyGroups || cause.Code == codeTooManyTargets
}

// isUnknownInstance reports whether AWS refused a target's instance ID. AWS documents InvalidTarget for that,
// and has been seen to give a ValidationError that quotes the ID.
func isUnknownInstance(cause cloud.Error) bool {
	quotesID := cause.Code == codeValidation && strings.Contains(cause.Message, "'i-")
	return cause.Code == codeInvalidTarget || quotesID
}
