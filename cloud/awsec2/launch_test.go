package awsec2_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/test/fakeec2"
)

// launch returns the types that were launched, and each refusal as "type class code".
func launch(t *testing.T, client *awsec2.Client, l cloud.Launch) (types, refusals []string) {
	t.Helper()
	outcome, err := client.Launch(t.Context(), l)
	require.NoError(t, err)
	for _, instance := range outcome.Instances {
		types = append(types, instance.Type)
	}
	for _, refusal := range outcome.Refusals {
		refusals = append(refusals, fmt.Sprint(refusal.Scope.Type, " ", refusal.Cause.Class, " ", refusal.Cause.Code))
	}
	return types, refusals
}

func TestALaunchKeepsTheTemplatesGroupsAndMergesItsTags(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforcePolicies(exampleDocument(t))
	l := launchOf(ec2, 1, "")
	l.Source.Version = ec2.AddVersion(fakeec2.TemplateName, fakeec2.TemplateData{
		Image: "ami-1", Type: "t3.small", Interfaces: []fakeec2.Interface{{SecurityGroups: []string{"sg-1"}}},
		Tags: map[string]map[string]string{"instance": {"team": "data", cloud.TagPool: "stale"}},
	})

	outcome, err := client.Launch(t.Context(), l)

	require.NoError(t, err)
	made := ec2.Live()[0]
	assert.Equal(t, cloud.Outcome{Instances: []cloud.Instance{{
		ID: made.ID, Zone: zoneA, Subnet: fakeec2.SubnetA, Type: "t3.small", Market: cloud.OnDemand,
		State: cloud.Pending, Source: l.Source, Tags: l.Tags,
	}}}, outcome)
	assert.Equal(t, []string{"sg-1"}, made.SecurityGroups)
	assert.Equal(t, fakeec2.SubnetA, made.Subnet)
	assert.Subset(t, made.Tags, map[string]string{"team": "data", cloud.TagPool: pool, cloud.TagLaunch: l.ID})
	assert.Equal(t, map[string]string{cloud.TagPool: pool, cloud.TagLaunch: l.ID}, ec2.VolumeTags(made.Volumes[0]))
}

func TestOnDemandTypesAreTriedInOrderOfPreference(t *testing.T) {
	ec2, client := setUp(t)
	ec2.SetCapacity(fakeec2.Where{Type: "c5.large"}, 1)

	types, refusals := launch(t, client, launchOf(ec2, 3, "c5.large", "m5.large", "t3.large"))

	assert.Equal(t, []string{"c5.large", "m5.large", "m5.large"}, types)
	assert.Equal(t, []string{"c5.large capacity InsufficientInstanceCapacity"}, refusals)
}

func TestSpotIsChosenByPriceAndCapacity(t *testing.T) {
	ec2, client := setUp(t)
	l := launchOf(ec2, 1, "c5.large", "m5.large")
	l.Market = cloud.Spot

	launch(t, client, l)

	assert.Equal(t, fakeec2.Spot, ec2.Live()[0].Market)
	request := ec2.Calls("CreateFleet")[0]
	assert.Equal(t, "price-capacity-optimized", request.Params.Get("SpotOptions.AllocationStrategy"))
}

func TestTypesThatEC2DidNotTryAreNotRefused(t *testing.T) {
	ec2, client := setUp(t)
	ec2.SetCapacity(fakeec2.Where{}, 0)

	_, refusals := launch(t, client, launchOf(ec2, 1, "c5.large", "m5.large", "r5.large", "t3.large", "t3.small"))

	assert.Equal(t, []string{
		"c5.large capacity InsufficientInstanceCapacity",
		"m5.large capacity InsufficientInstanceCapacity",
		"r5.large capacity InsufficientInstanceCapacity",
	}, refusals)
}

func TestARefusalOfTheTemplatesTypeCoversTheOfferThatWasMade(t *testing.T) {
	ec2, client := setUp(t)
	ec2.SetCapacity(fakeec2.Where{}, 0)

	outcome, err := client.Launch(t.Context(), launchOf(ec2, 1, ""))

	require.NoError(t, err)
	require.Len(t, outcome.Refusals, 1)
	assert.Equal(t, cloud.Offer{Zone: zoneA, Market: cloud.OnDemand}, outcome.Refusals[0].Scope)
}

func TestOneUnsuitableTypeDoesNotCondemnTheOthers(t *testing.T) {
	ec2, client := setUp(t)
	ec2.Refuse(fakeec2.Where{Type: "c5.large"}, "InvalidParameterValue")

	types, refusals := launch(t, client, launchOf(ec2, 1, "c5.large", "m5.large"))
	assert.Equal(t, []string{"m5.large"}, types)
	assert.Equal(t, []string{"c5.large unsupported InvalidParameterValue"}, refusals)

	ec2.Refuse(fakeec2.Where{}, "InvalidParameterValue")
	_, refusals = launch(t, client, launchOf(ec2, 1, "c5.large", "m5.large"))
	assert.Equal(t, []string{" configuration InvalidParameterValue"}, refusals)
}

func TestACodeHasOneClassInsideAndOutsideTheReply(t *testing.T) {
	ec2, client := setUpWithoutRetries(t)
	for class, codes := range map[cloud.Class][]string{
		cloud.Capacity: {
			"InsufficientInstanceCapacity", "InsufficientVolumeCapacity", "SpotMaxPriceTooLow",
			"UnfulfillableCapacity",
		},
		cloud.Unsupported:  {"Unsupported", "InvalidFleetConfiguration"},
		cloud.SubnetFull:   {"InsufficientFreeAddressesInSubnet"},
		cloud.Quota:        {"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"},
		cloud.Throttle:     {"RequestLimitExceeded"},
		cloud.Unknown:      {"InternalError", "Unavailable"},
		cloud.Access:       {"UnauthorizedOperation", "AuthFailure", "PendingVerification"},
		cloud.MarketAccess: {"AuthFailure.ServiceLinkedRoleCreationNotPermitted"},
		cloud.Configuration: {
			"InvalidAMIID.NotFound", "InvalidSubnetId.NotFound", "TagPolicyViolation", "NeverSeenBefore",
		},
	} {
		for _, code := range codes {
			ec2.Inject(fakeec2.Fault{Times: 1, Code: code})
			_, err := client.Launch(t.Context(), launchOf(ec2, 1, ""))
			requireClass(t, class, err)

			lift := ec2.Refuse(fakeec2.Where{}, code)
			_, refusals := launch(t, client, launchOf(ec2, 1, ""))
			assert.Equal(t, []string{fmt.Sprint(" ", class, " ", code)}, refusals)
			lift()
		}
	}
}

func TestALostReplyIsRecoveredWithoutLaunchingTwice(t *testing.T) {
	ec2, client := setUp(t)
	l := launchOf(ec2, 2, "")
	lift := ec2.Inject(fakeec2.Fault{LoseReply: true})

	_, err := client.Launch(t.Context(), l)
	requireClass(t, cloud.Unknown, err)
	lift()
	types, _ := launch(t, client, l)

	assert.Len(t, types, 2)
	assert.Len(t, ec2.Live(), 2)
	assert.Len(t, ec2.Calls("CreateFleet"), 4)
}

func TestAClearErrorAfterALostReplyLeavesTheOutcomeUnknown(t *testing.T) {
	ec2, client := setUp(t)
	ec2.Inject(fakeec2.Fault{Times: 1, LoseReply: true})
	ec2.Inject(fakeec2.Fault{Code: "UnauthorizedOperation"})

	_, err := client.Launch(t.Context(), launchOf(ec2, 2, ""))

	requireClass(t, cloud.Unknown, err)
	assert.ErrorContains(t, err, "UnauthorizedOperation")
	assert.Len(t, ec2.Live(), 2)
}

func TestAnEmptyReplyLeavesTheOutcomeUnknownAndItsIDIsTaken(t *testing.T) {
	ec2, client := setUp(t)
	l := launchOf(ec2, 1, "")
	ec2.Inject(fakeec2.Fault{Times: 1, Rewrite: func(string) string { return "" }})

	_, err := client.Launch(t.Context(), l)
	requireClass(t, cloud.Unknown, err)

	l.Count = 2
	_, err = client.Launch(t.Context(), l)
	requireClass(t, cloud.TokenInUse, err)
	assert.Len(t, ec2.Live(), 1)
}

func TestALaunchPastTheRateLimitIsPartial(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforceRateLimits()

	types, refusals := launch(t, client, launchOf(ec2, 1500, ""))

	assert.Len(t, ec2.Live(), len(types))
	assert.GreaterOrEqual(t, len(types), 1000)
	assert.Equal(t, []string{" throttle RequestLimitExceeded"}, refusals)
}

func TestANewInstanceCannotBeListedOrTaggedUntilReadsCatchUp(t *testing.T) {
	ec2, client := setUp(t)
	ec2.SetReadLag(time.Hour)
	launch(t, client, launchOf(ec2, 1, ""))
	ids := []string{ec2.Live()[0].ID}
	name := cloud.Tags{{Key: cloud.TagName, Value: "workers-0"}}

	assert.Empty(t, members(t, client))
	requireClass(t, cloud.NotFound, client.Tag(t.Context(), ids, name))

	ec2.CatchUp()
	require.NoError(t, client.Tag(t.Context(), ids, name))
	assert.Equal(t, name, members(t, client)[0].Tags.Missing(name))
	ec2.CatchUp()
	assert.Empty(t, members(t, client)[0].Tags.Missing(name))
}

func TestATokenReplaysARefusalAndOutlivesItsInstances(t *testing.T) {
	ec2, client := setUp(t)
	refused := launchOf(ec2, 1, "")
	granted := launchOf(ec2, 1, "")
	refused.ID, granted.ID = "refused", "granted"
	lift := ec2.SetCapacity(fakeec2.Where{}, 0)
	first, err := client.Launch(t.Context(), refused)
	require.NoError(t, err)
	require.NotEmpty(t, first.Refusals)
	lift()

	again, err := client.Launch(t.Context(), refused)
	require.NoError(t, err)
	assert.Equal(t, first, again)

	first, err = client.Launch(t.Context(), granted)
	require.NoError(t, err)
	ec2.Terminate(first.Instances[0].ID)
	ec2.Expire(first.Instances[0].ID)

	again, err = client.Launch(t.Context(), granted)
	require.NoError(t, err)
	assert.Equal(t, first.Instances[0].ID, again.Instances[0].ID)
	assert.Empty(t, ec2.Live())
}
