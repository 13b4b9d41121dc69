// Package assumptions states each thing that the plugin assumes of AWS, as one small test.
// The same tests run against the stand-in, against moto, and on a real account.
//
// The code that makes and deletes what the tests need belongs here too. Of the project, the package imports only
// cloud and the AWS clients below it.
package assumptions

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsasg"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/cloud/awselb"
)

// Name is the name of everything that is made for the tests. It is also the key of the tag that each thing has.
const Name = "aws-ec2-contract-suite"

// InstanceType is the only instance type that the tests launch.
const InstanceType = "t3.micro"

// Account is a region with what the tests need. Its template, its group and that group's
// termination hook are all called Name. The group is empty.
type Account struct {
	Session             awsapi.Session
	Subnet, TargetGroup string
	// Protect turns an instance's termination protection on.
	Protect func(ctx context.Context, id string) error
	// Patience is how long a change may take to show.
	Patience time.Duration
}

// Assumption is one thing that the plugin relies on.
type Assumption struct {
	Text string
	test func(*trial)
}

// All returns every assumption.
func All() []Assumption { return slices.Concat(ofEC2, ofVolumes, ofLoadBalancers, ofGroups) }

// Test returns nil if the assumption holds in the account.
func (a Assumption) Test(ctx context.Context, account Account) error {
	t := &trial{
		Account:   account,
		ctx:       ctx,
		ec2:       awsec2.New(account.Session),
		balancers: awselb.New(account.Session),
		groups:    awsasg.New(account.Session),
		pool:      Name + "-" + uuid.NewString()[:8],
	}
	t.volumes = awsec2.VolumesOf(t.ec2)
	t.Assertions = require.New(&t.verdict)

	// As in package testing, a failure ends the test's goroutine.
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.test(t)
	}()
	<-done
	return t.verdict.failure
}

// verdict stands in for a testing.T, and keeps the failure of an assertion.
type verdict struct{ failure error }

func (v *verdict) Errorf(format string, args ...any) {
	v.failure = errors.New(strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (*verdict) FailNow() { runtime.Goexit() }

// trial is one test, with a pool of its own.
type trial struct {
	Account
	*require.Assertions
	verdict verdict

	ctx       context.Context //nolint:containedctx // A trial is one call.
	ec2       *awsec2.Client
	volumes   awsec2.Volumes
	balancers *awselb.Client
	groups    *awsasg.Client
	pool      string
}

// until waits for a change to show.
func (t *trial) until(what string, holds func() bool) {
	for end := time.Now().Add(t.Patience); !holds(); time.Sleep(t.Patience / 100) {
		t.NoError(t.ctx.Err())
		t.True(time.Now().Before(end), "waited in vain for %s", what)
	}
}

// request returns the launch of one instance, under a new token.
func (t *trial) request() cloud.Launch {
	template, err := t.ec2.Template(t.ctx, Name, "$Default")
	t.NoError(err)
	subnets, err := t.ec2.Subnets(t.ctx, []string{t.Subnet})
	t.NoError(err)
	return cloud.Launch{
		Source: template.Source,
		Zone:   subnets[0].Zone,
		Subnet: t.Subnet,
		Market: cloud.OnDemand,
		Types:  []string{InstanceType},
		Count:  1,
		Tags:   cloud.Tags{{Key: cloud.TagPool, Value: t.pool}, {Key: Name, Value: "true"}},
	}.WithID(uuid.NewString())
}

func (t *trial) launch(request cloud.Launch) (id string) {
	outcome, err := t.ec2.Launch(t.ctx, request)
	t.NoError(err)
	t.Len(outcome.Instances, 1, "EC2 refused: %v", outcome.Refusals)
	return outcome.Instances[0].ID
}

// listed returns the zero Instance while the pool's listing lacks it.
func (t *trial) listed(id string) cloud.Instance {
	instances, err := t.ec2.Instances(t.ctx, t.pool)
	t.NoError(err)
	return lo.FindOrElse(instances, cloud.Instance{}, func(i cloud.Instance) bool { return i.ID == id })
}

// running launches an instance, and waits until it runs.
func (t *trial) running(request cloud.Launch) (id string) {
	id = t.launch(request)
	t.until("the instance to run", func() bool { return t.listed(id).State == cloud.Running })
	return id
}

func (t *trial) terminate(id string) {
	t.Empty(t.ec2.Terminate(t.ctx, []string{id}))
	t.until("the instance to end", func() bool { return t.listed(id).State.Gone() })
}

// failsAs asserts that err is an AWS error of that class.
func (t *trial) failsAs(class cloud.Class, err error) {
	t.Error(err)
	t.Equal(class, cloud.AsError(err).Class, "%v", err)
}
