// Package contract checks that the fakes of AWS behave as the plugin assumes AWS does, and that the example IAM
// policies agree with AWS's authorization data. It also checks that the two fakes of EC2 behave alike. One is the
// stand-in, which the real SDK calls. The other is the simulation's, which has no HTTP.
package contract

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/loopback"
	"aws-ec2/test/sim"
)

// account is one fake of EC2: the calls that the plugin makes, and the ways to make the fake misbehave.
type account struct {
	client.Cloud
	t *testing.T
	// like is a launch that the fake accepts.
	like    cloud.Launch
	protect func(id string)
	reclaim func(id string)
	sellOut func(instanceType string)
	deny    func()
}

var fakes = map[string]func(*testing.T) account{
	"stand-in": func(t *testing.T) account {
		ec2 := fakeec2.Start(fakeec2.Options{})
		t.Cleanup(ec2.Close)
		for _, variable := range ec2.Env() {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		session, err := awsapi.Open(t.Context(), awsapi.Config{
			Region:          ec2.Region(),
			AccessKeyID:     "AKIATEST",
			SecretAccessKey: "secret",
		})
		require.NoError(t, err)
		client := awsec2.New(session)
		return account{
			Cloud: client,
			t:     t,
			like: cloud.Launch{
				Source: cloud.Source{Template: ec2.TemplateID(fakeec2.TemplateName), Version: 1},
				Zone:   ec2.Zones()[0],
				Subnet: fakeec2.SubnetA,
			},
			protect: func(id string) { ec2.Protect(id, true) },
			reclaim: func(id string) { ec2.Reclaim(id, 2*time.Minute) },
			sellOut: func(instanceType string) { ec2.SetCapacity(fakeec2.Where{Type: instanceType}, 0) },
			deny:    func() { ec2.Deny("TerminateInstances") },
		}
	},
	"simulation": func(t *testing.T) account {
		w := sim.NewWorld()
		return account{
			Cloud: w.Connect().Cloud,
			t:     t,
			like: cloud.Launch{
				Source: cloud.Source{Template: w.Spec().Template, Version: 1},
				Zone:   "a",
				Subnet: w.Spec().Subnets[0],
			},
			protect: w.Protect,
			reclaim: w.Reclaim,
			sellOut: func(instanceType string) { w.SellOut("a", instanceType) },
			deny:    func() { w.DenyTermination(time.Hour) },
		}
	},
}

func onBoth(t *testing.T, test func(*testing.T, account)) {
	for name, open := range fakes {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func (a account) request(count int, market cloud.Market, types ...string) cloud.Launch {
	l := a.like
	l.Count = count
	l.Market = market
	l.Types = types
	l.Tags = cloud.Tags{{Key: cloud.TagPool, Value: "web"}}
	return l.WithID(uuid.NewString())
}

func (a account) launch(l cloud.Launch) (ids []string, out cloud.Outcome) {
	out, err := a.Launch(a.t.Context(), l)
	require.NoError(a.t, err)
	for _, i := range out.Instances {
		ids = append(ids, i.ID)
	}
	return ids, out
}

func (a account) one(market cloud.Market) string {
	ids, _ := a.launch(a.request(1, market, "m5.large"))
	return ids[0]
}

func (a account) list(name string) []cloud.Instance {
	listed, err := a.Instances(a.t.Context(), name)
	require.NoError(a.t, err)
	return listed
}

func classes(failures []cloud.Failure) map[string]cloud.Class {
	byInstance := map[string]cloud.Class{}
	for _, f := range failures {
		byInstance[f.Instance] = f.Cause.Class
	}
	return byInstance
}

func TestALaunchIsListedUnderItsPoolWithWhatItAskedFor(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		request := a.request(2, cloud.Spot, "m5.large")
		ids, _ := a.launch(request)

		require.Len(t, a.list("web"), 2)
		for _, i := range a.list("web") {
			assert.Contains(t, ids, i.ID)
			want := cloud.Offer{Zone: request.Zone, Subnet: request.Subnet, Type: "m5.large", Market: cloud.Spot}
			assert.Equal(t, want, cloud.Offer{Zone: i.Zone, Subnet: i.Subnet, Type: i.Type, Market: i.Market})
			assert.Equal(t, request.Source, i.Source)
			assert.ElementsMatch(t, request.Tags, i.Tags)
		}
		assert.Empty(t, a.list("db"))
	})
}

func TestALaunchThatIsSentAgainStartsNothingMore(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		request := a.request(2, cloud.OnDemand, "m5.large")
		first, _ := a.launch(request)
		second, _ := a.launch(request)

		assert.Equal(t, first, second)
		assert.Len(t, a.list("web"), 2)
	})
}

func TestALaunchFallsBackThroughItsTypesAndSaysWhatWasRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		a.sellOut("m5.large")
		_, out := a.launch(a.request(1, cloud.OnDemand, "m5.large", "m6i.large"))

		require.Len(t, out.Instances, 1)
		assert.Equal(t, "m6i.large", out.Instances[0].Type)
		require.Len(t, out.Refusals, 1)
		assert.Equal(t, cloud.Capacity, out.Refusals[0].Cause.Class)
		assert.Equal(t, cloud.Offer{Zone: a.like.Zone, Type: "m5.large", Market: cloud.OnDemand}, out.Refusals[0].Scope)
	})
}

func TestATagIsAddedOrOverwritten(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		id := a.one(cloud.OnDemand)
		for _, value := range []string{"ops", "data"} {
			require.NoError(t, a.Tag(t.Context(), []string{id}, cloud.Tags{{Key: "team", Value: value}}))
			assert.Equal(t, value, a.list("web")[0].Tags.Get("team"))
		}
	})
}

func TestTerminatingFailsForEachInstanceAloneAndMayBeRepeated(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		plain := a.one(cloud.OnDemand)
		protected := a.one(cloud.OnDemand)
		unknown := "i-0123456789abcdef0"
		a.protect(protected)

		failures := a.CanTerminate(t.Context(), []string{plain, protected})
		assert.Empty(t, failures, "no dry run shows termination protection")
		assert.Equal(t, map[string]cloud.Class{protected: cloud.Protected, unknown: cloud.NotFound},
			classes(a.TerminationProtection(t.Context(), []string{plain, protected, unknown})))
		assert.Equal(t, map[string]cloud.Class{protected: cloud.Protected, unknown: cloud.NotFound},
			classes(a.Terminate(t.Context(), []string{plain, protected, unknown})))
		assert.Empty(t, a.Terminate(t.Context(), []string{plain}))
		for _, i := range a.list("web") {
			assert.Equal(t, i.ID == plain, i.State.Gone(), i.ID)
		}
	})
}

func TestADryRunShowsADenialAndEndsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		id := a.one(cloud.OnDemand)
		assert.Empty(t, a.CanTerminate(t.Context(), []string{id}))
		a.deny()

		assert.Equal(t, map[string]cloud.Class{id: cloud.Access}, classes(a.CanTerminate(t.Context(), []string{id})))
		assert.False(t, slices.ContainsFunc(a.list("web"), func(i cloud.Instance) bool { return i.State.Gone() }))
	})
}

func TestAReclaimGivesNoticeWhileTheInstanceRunsOn(t *testing.T) {
	onBoth(t, func(t *testing.T, a account) {
		id := a.one(cloud.Spot)
		a.one(cloud.Spot) // This instance must get no notice.
		a.reclaim(id)

		notices, err := a.Reclaims(t.Context(), a.list("web"))
		require.NoError(t, err)
		require.Len(t, notices, 1)
		assert.Equal(t, id, notices[0].Instance)
		assert.True(t, notices[0].Imminent)
		assert.WithinDuration(t, time.Now().Add(2*time.Minute), notices[0].At, 30*time.Second)
	})
}

func TestMain(m *testing.M) { loopback.Run(m) }
