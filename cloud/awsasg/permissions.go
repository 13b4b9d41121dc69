package awsasg

import (
	"context"
	"errors"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// CanComplete tests the right to Complete.
func (c *Client) CanComplete(ctx context.Context, group, hook string) error {
	return unlessAllowed(c.Complete(ctx, group, hook, awsapi.NoInstance))
}

// CanHeartbeat tests the right to Heartbeat.
func (c *Client) CanHeartbeat(ctx context.Context, group, hook string) error {
	return unlessAllowed(c.Heartbeat(ctx, group, hook, awsapi.NoInstance))
}

// CanStandBy tests the rights to EnterStandby and ExitStandby.
func (c *Client) CanStandBy(ctx context.Context, group string) error {
	return errors.Join(
		unlessAllowed(c.EnterStandby(ctx, group, awsapi.NoInstance, true)),
		unlessAllowed(c.ExitStandby(ctx, group, awsapi.NoInstance)),
	)
}

// unlessAllowed returns nil if the role may make a call. Auto Scaling has no dry run, so the call names an
// instance that does not exist. AWS objects to the instance only if the role may make the call.
func unlessAllowed(err error) error {
	if err != nil && cloud.AsError(err).Code == codeValidation {
		return nil
	}
	return err
}
