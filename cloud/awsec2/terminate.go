package awsec2

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Terminate ends the instances, and returns those that it could not end. One
// that EC2 lists as gone is no failure. One that EC2 does not list fails with
// class NotFound, since it may be long gone or too new to show.
func (c *Client) Terminate(ctx context.Context, ids []string) []cloud.Failure {
	return c.explainDenials(ctx, inBatches(ids, func(batch []string) error {
		_, err := c.api.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: batch})
		return err
	}))
}

// CanTerminate is Terminate as a dry run. It proves permissions only, and so
// does not see termination protection.
func (c *Client) CanTerminate(ctx context.Context, ids []string) []cloud.Failure {
	return c.explainDenials(ctx, inBatches(ids, func(batch []string) error {
		input := &ec2.TerminateInstancesInput{InstanceIds: batch, DryRun: aws.Bool(true)}
		return permitted(c.api.TerminateInstances(ctx, input))
	}))
}

// inBatches makes a call for many instances at once, and for each alone when
// one of them may have spoiled its batch. It stops calling once an error shows
// that every further call would fail too.
func inBatches(ids []string, call func(batch []string) error) []cloud.Failure {
	var failures []cloud.Failure
	var general error
	var try func(batch []string)
	try = func(batch []string) {
		err := general
		if err == nil {
			err = call(batch)
		}
		if err == nil {
			return
		}
		why := service.Cause(err)
		if why.FailsEveryCall() {
			general = err
		}
		if len(batch) == 1 {
			failures = append(failures, cloud.Failure{Instance: batch[0], Cause: why})
			return
		}
		for single := range slices.Chunk(batch, 1) {
			try(single)
		}
	}
	for batch := range slices.Chunk(ids, batchSize) {
		try(batch)
	}
	return failures
}

// explainDenials looks up the instances that IAM denied. A policy that is scoped
// to the pool's tag denies those that are gone or unknown, as they have no tags.
func (c *Client) explainDenials(ctx context.Context, failures []cloud.Failure) []cloud.Failure {
	denied, explained := lo.FilterReject(failures, func(f cloud.Failure, _ int) bool {
		return f.Cause.Code == cloud.CodeUnauthorized
	})
	return append(explained, c.lookUpDenied(ctx, denied)...)
}

func (c *Client) lookUpDenied(ctx context.Context, denied []cloud.Failure) []cloud.Failure {
	ids := lo.Map(denied, func(f cloud.Failure, _ int) string { return f.Instance })
	listed, err := c.Lookup(ctx, ids)
	if err != nil {
		return denied
	}
	var failures []cloud.Failure
	for _, failure := range denied {
		i := slices.IndexFunc(listed, func(instance cloud.Instance) bool { return instance.ID == failure.Instance })
		if i < 0 {
			failure.Cause = cloud.Error{Class: cloud.NotFound, Message: "EC2 lists no instance " + failure.Instance}
		}
		if i < 0 || !listed[i].State.Gone() {
			failures = append(failures, failure)
		}
	}
	return failures
}
