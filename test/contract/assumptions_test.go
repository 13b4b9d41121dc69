package contract

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awspricing"
	"aws-ec2/test/assumptions"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/loopback"
)

func sessionAt(t *testing.T, url string) awsapi.Session {
	t.Setenv("AWS_ENDPOINT_URL", url)
	session, err := awsapi.Open(t.Context(), awsapi.Config{
		Region:          "us-east-1",
		AccessKeyID:     "AKIATEST",
		SecretAccessKey: "secret",
	})
	require.NoError(t, err)
	return session
}

func TestEveryAssumptionHoldsOfTheStandIn(t *testing.T) {
	standIn := fakeec2.Start(fakeec2.Options{})
	t.Cleanup(standIn.Close)
	standIn.AddTemplate(assumptions.Name, fakeec2.DefaultTemplateData())
	standIn.AddGroup(assumptions.Name, 0)
	standIn.EditGroup(assumptions.Name, func(g *fakeec2.Group) {
		g.Hooks = map[string]time.Duration{assumptions.Name: time.Hour}
		g.HookLag = 100 * time.Millisecond
	})
	standIn.SetReadLag(50 * time.Millisecond)
	times := fakeec2.DefaultVolumeTimes()
	times.Release = times.Attach
	standIn.SetVolumeTimes(times)
	account := assumptions.Account{
		Session:     sessionAt(t, standIn.URL()),
		Subnet:      fakeec2.SubnetA,
		TargetGroup: standIn.AddTargetGroup(fakeec2.TargetGroup{Name: assumptions.Name}),
		Patience:    10 * time.Second,
		Protect: func(_ context.Context, id string) error {
			standIn.Protect(id, true)
			return nil
		},
	}
	for _, assumption := range assumptions.All() {
		assert.NoError(t, assumption.Test(t.Context(), account), assumption.Text)
	}
}

// motoDiffers says why each of these assumptions does not hold of moto.
var motoDiffers = map[string]string{
	"an instance names the template version that it came from": "a fleet's instances lack the template's tags",

	"a launch that is sent again starts nothing more":                        "it ignores client tokens",
	"a token is refused for another launch":                                  "it ignores client tokens",
	"a token outlives its instances":                                         "it ignores client tokens",
	"a volume's token makes nothing more, and is refused for another volume": "it ignores client tokens",

	"an attachment that is sent again is refused as busy":     "it attaches a volume that is in use",
	"a target group of another account is refused as invalid": "it answers TargetGroupNotFound",
	"deregistering on another port does nothing":              "it keys targets by instance alone",

	"a made-up instance proves the rights to standby and to a hook": "it lacks CompleteLifecycleAction",
	"a hook that is not active is told apart by its message":        "it lacks CompleteLifecycleAction",
	"standby takes one off the capacity, once, and its end adds one": "it takes EnterStandby for a member that " +
		"is on standby",

	"a new member has the group's template version, and an activity that names it":     "it lists no activity",
	"a member on standby is terminated with no change of capacity, and no replacement": "its hooks do nothing",
	"a termination takes one off the capacity, and waits for the hook":                 "its hooks do nothing",
}

// onMoto returns the run that "make test-aws" makes. answer is what its user types when asked to confirm.
func onMoto(account, answer string, out io.Writer) assumptions.Run {
	return assumptions.Run{
		Account:  account,
		Image:    "ami-12345678",
		Patience: time.Second,
		In:       strings.NewReader(answer),
		Out:      out,
	}
}

// interrupter ends a context once the first assumption has been tested.
type interrupter struct{ cancel context.CancelFunc }

func (i interrupter) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), "holds") {
		i.cancel()
	}
	return len(line), nil
}

func TestTheRunForAnAccountOnMoto(t *testing.T) {
	session := sessionAt(t, loopback.StartMoto(t))
	// Moto starts with a VPC.
	empty := inventory{VPCs: 1}

	t.Run("it needs both the account and a yes", func(t *testing.T) {
		err := onMoto("999999999999", "yes\n", io.Discard).Start(t.Context(), session)
		require.ErrorContains(t, err, "the credentials are for 123456789012")
		err = onMoto("123456789012", "\n", io.Discard).Start(t.Context(), session)
		require.ErrorContains(t, err, "nothing was made")
		assert.Equal(t, empty, takeStock(t, session))
	})
	t.Run("it cleans up after an interrupt", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, onMoto("123456789012", "yes\n", interrupter{cancel}).Start(ctx, session), context.Canceled)
		assert.Equal(t, empty, takeStock(t, session))
	})
	t.Run("only the known differences fail", func(t *testing.T) {
		var out strings.Builder
		err := onMoto("123456789012", "yes\n", &out).Start(t.Context(), session)

		failed := lo.FilterMap(strings.Split(out.String(), "\n"), func(line string, _ int) (string, bool) {
			return strings.CutPrefix(line, "FAILS: ")
		})
		assert.ElementsMatch(t, lo.Keys(motoDiffers), failed, out.String())
		require.ErrorContains(t, err, "assumptions do not hold")
		assert.Equal(t, empty, takeStock(t, session))
	})
}

type inventory struct{ VPCs, Templates, Instances, Volumes, TargetGroups, Groups int }

func takeStock(t *testing.T, session awsapi.Session) (all inventory) {
	ctx := t.Context()
	admin := ec2.NewFromConfig(session.Config)
	all.VPCs = len(lo.Must(admin.DescribeVpcs(ctx, nil)).Vpcs)
	all.Templates = len(lo.Must(admin.DescribeLaunchTemplates(ctx, nil)).LaunchTemplates)
	all.Volumes = len(lo.Must(admin.DescribeVolumes(ctx, nil)).Volumes)
	all.TargetGroups = len(lo.Must(elb.NewFromConfig(session.Config).DescribeTargetGroups(ctx, nil)).TargetGroups)
	groups := lo.Must(autoscaling.NewFromConfig(session.Config).DescribeAutoScalingGroups(ctx, nil))
	all.Groups = len(groups.AutoScalingGroups)
	for _, reservation := range lo.Must(admin.DescribeInstances(ctx, nil)).Reservations {
		for _, instance := range reservation.Instances {
			if instance.State.Name != "terminated" {
				all.Instances++
			}
		}
	}
	return all
}

func TestAMetalTypeHasItsSharedPrice(t *testing.T) {
	standIn := fakeec2.Start(fakeec2.Options{})
	t.Cleanup(standIn.Close)

	prices, err := awspricing.New(sessionAt(t, standIn.URL())).OnDemand(t.Context(), []string{"m5.metal"})

	require.NoError(t, err)
	assert.InDelta(t, fakeec2.PriceOf("m5.metal"), prices["m5.metal"], 1e-9)
}
