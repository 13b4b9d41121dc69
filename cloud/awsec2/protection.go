package awsec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
)

// EC2 allows an account 100 reads of an attribute at once, and 20 a second.
// These limits leave some for the account's other users.
const (
	describeBurst = 80
	describeRate  = 16
)

// describers is how many instances are asked about at once.
const describers = 8

// TerminationProtection returns the instances that EC2 would refuse to terminate, with the class
// Protected. It also returns those that could not be asked about, with the class of that error.
func (c *Client) TerminationProtection(ctx context.Context, ids []string) []cloud.Failure {
	// After an error that is not about one instance, EC2 is not asked about the remaining instances.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	errs := iter.Mapper[string, error]{MaxGoroutines: describers}.Map(ids, func(id *string) error {
		err := c.protectionOf(ctx, *id)
		switch {
		case err == nil || cloud.AsError(err).Class == cloud.Protected:
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case cloud.AsError(err).FailsEveryCall() || cloud.AsError(err).Class == cloud.Access:
			giveUp(err)
		}
		return err
	})

	var failures []cloud.Failure
	for i, err := range errs {
		if err != nil {
			failures = append(failures, cloud.Failure{Instance: ids[i], Cause: cloud.AsError(err)})
		}
	}
	return failures
}

// protectionOf reads both attributes that fail a termination. A dry run shows neither.
func (c *Client) protectionOf(ctx context.Context, id string) error {
	attributes := []types.InstanceAttributeName{
		types.InstanceAttributeNameDisableApiTermination,
		types.InstanceAttributeNameDisableApiStop,
	}
	for _, attribute := range attributes {
		if err := c.describing.Wait(ctx); err != nil {
			return err
		}
		input := &ec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: attribute}
		out, err := c.api.DescribeInstanceAttribute(ctx, input)
		if err != nil {
			return service.Wrap(err)
		}
		if isOn(out.DisableApiTermination) || isOn(out.DisableApiStop) {
			return &cloud.Error{Class: cloud.Protected, Message: "its attribute " + string(attribute) + " is on"}
		}
	}
	return nil
}

func isOn(attribute *types.AttributeBooleanValue) bool {
	return attribute != nil && aws.ToBool(attribute.Value)
}
