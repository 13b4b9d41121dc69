package launch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// use points the policy at a new launch template, which is the default one with the edit applied.
func use(p *rig.Pool, edit func(*fakeec2.TemplateData)) {
	data := fakeec2.DefaultTemplateData()
	edit(&data)
	p.EC2.AddTemplate("custom", data)
	p.Set("aws_launch_template", "custom")
}

func TestARefusalOfAnyCodeStopsOnlyItsSubnet(t *testing.T) {
	for _, code := range []string{
		"NotInAnyTable",
		"InvalidGroup.NotFound",
		"UnauthorizedOperation",
		"VolumeTypeNotAvailableInZone",
	} {
		t.Run(code, func(t *testing.T) {
			p := newPool(t)
			p.Populate(2, 2, 0)
			p.EC2.Refuse(fakeec2.Where{Zone: zoneC}, code)

			p.Scale(6)

			assert.Equal(t, []int{3, 3, 0}, p.EC2.Tally())
		})
	}
}

func TestEveryThrottlingCodeOfTheSDKIsWaitedOut(t *testing.T) {
	p := newPool(t)
	lift := p.EC2.Refuse(fakeec2.Where{}, "EC2ThrottledException")
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, After: func(fakeec2.Call) { lift() }})

	p.ScaleNow(3)

	assert.Equal(t, []int{1, 1, 1}, p.EC2.Tally())
}

func TestAConstrainedZoneIsTried(t *testing.T) {
	p := newPool(t)
	p.EC2.SetZoneState(zoneC, "constrained")

	p.ScaleNow(3)

	assert.Equal(t, []int{1, 1, 1}, p.EC2.Tally())
}

func TestSpotNoticesLeaveTheZonesEven(t *testing.T) {
	p := newPool(t, "aws_capacity_types", "spot")
	p.ScaleNow(6)
	p.SettleAt(2, 2, 2)
	for _, zone := range []string{zoneA, zoneC} {
		live := p.EC2.Live()
		doomed := live[slices.IndexFunc(live, func(i fakeec2.Instance) bool { return i.Zone == zone })]
		p.EC2.Reclaim(doomed.ID, 2*time.Minute)
		p.UntilGone(p.Client(doomed.ID))
	}

	p.Scale(30)

	assert.Equal(t, []int{10, 10, 10}, p.EC2.Tally())
}

func TestThePoolGrowsOnTheVersionThatServesWhileTheNewOneDoesNotJoin(t *testing.T) {
	p := newPool(t, "replace_drifted", "true")
	p.ScaleNow(3)
	p.SettleAt(1, 1, 1)
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Version == 2 })
	p.NewVersion()
	p.Until("the canary", func() bool { return len(p.Successors()) == 1 })
	p.Age(pastBootWait)
	p.UntilLogged("no instance from version 2 of template nomad-client has joined", "grows on version 1")

	p.Scale(6)

	var versions []int64
	for _, i := range p.EC2.Live() {
		versions = append(versions, i.Version)
	}
	assert.Equal(t, []int64{1, 1, 1, 2, 1, 1, 1}, versions)
	assert.False(t, p.Plugin.Log.Has("is tried last"))
}

func TestThePoolDoesNotFallBackOnAVersionThatCannotWork(t *testing.T) {
	for name, edit := range map[string]func(*fakeec2.TemplateData){
		"it has a flaw":  func(d *fakeec2.TemplateData) { d.DisableAPITermination = true },
		"it is a trap":   func(d *fakeec2.TemplateData) { d.DisableAPIStop = true },
		"EC2 refuses it": func(d *fakeec2.TemplateData) { d.Role = "retired" },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, "replace_drifted", "true")
			use(p, edit)
			p.EC2.Protect(p.AddOld(fakeec2.Instance{Template: "custom"}).InstanceID, false)
			p.HoldSuccessors()
			p.EC2.SetDefaultVersion("custom", p.EC2.AddVersion("custom", fakeec2.DefaultTemplateData()))
			p.Until("the canary", func() bool { return len(p.Successors()) == 1 })
			p.Age(pastBootWait)
			p.UntilLogged("no instance from version 2")

			p.Scale(2)

			require.Len(t, p.EC2.Live(), 3)
			assert.EqualValues(t, 2, p.Newest().Version)
		})
	}
}

func TestTemplatesOfRealAccountsLaunch(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*fakeec2.TemplateData)
		// lacking is what the log says while the role lacks the optional IAM policy. It is "" if that is not needed.
		lacking string
	}{
		"attributes": {edit: func(d *fakeec2.TemplateData) {
			d.Type = ""
			d.ByAttributes = true
		}},
		"metadata tags": {edit: func(d *fakeec2.TemplateData) { d.MetadataTags = true }},
		"own SSM image": {
			edit:    func(d *fakeec2.TemplateData) { d.Image = "resolve:ssm:/nomad/client-image" },
			lacking: "add ResolveTheImage",
		},
		"AWS's SSM image": {
			edit: func(d *fakeec2.TemplateData) {
				d.Image = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023"
			},
			lacking: "add ResolveTheImage",
		},
		"customer key": {edit: func(d *fakeec2.TemplateData) { d.KMSKey = "KEY-ID" }, lacking: "aws kms create-grant"},
		"placement group": {
			edit:    func(d *fakeec2.TemplateData) { d.PlacementGroup = "rack" },
			lacking: "placement-group/rack",
		},
		"reservation": {
			edit:    func(d *fakeec2.TemplateData) { d.Reservation = "cr-1" },
			lacking: "capacity-reservation/cr-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			use(p, c.edit)
			if c.lacking != "" {
				_ = p.TryScaleNow(3)
				p.UntilLogged(c.lacking)
				require.Empty(t, p.EC2.Live())
				p.Allow("iam-policy-optional.json")
				// A pool of a new name starts without the old refusals, and without the client tokens that
				// would replay them.
				p.Set("aws_pool_name", "mended")
			}

			p.ScaleNow(3)

			p.SettleAt(1, 1, 1)
		})
	}
}

func TestAMissingServiceRoleSaysWhatToRun(t *testing.T) {
	p := newPool(t, "aws_capacity_types", "spot")
	p.EC2.Refuse(fakeec2.Where{Market: fakeec2.Spot}, "AuthFailure.ServiceLinkedRoleCreationNotPermitted")

	err := p.TryScaleNow(1)
	require.ErrorContains(t, err, "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com")
}

func TestAKeyThatEC2RefusesDoesNotCostThePluginItsOwnTags(t *testing.T) {
	p := newPool(t)
	use(p, func(d *fakeec2.TemplateData) {
		d.MetadataTags = true
		d.ByDefault = true
	})
	p.ScaleNow(3)
	p.Plugin.Restart()
	p.Set("aws_tags", "acme/team=data")

	p.UntilLogged("cannot tag instances", "acme/team")

	p.Until("the plugin's own tags", func() bool {
		return !slices.ContainsFunc(p.EC2.Live(), func(i fakeec2.Instance) bool {
			return i.Tags[cloud.TagNode] == "" || i.Tags[cloud.TagOrdinal] == "" || i.Tags[cloud.TagName] == ""
		})
	})
}

func TestLaunchesPauseThoughTheInstancesThatDiedLoseTheirTags(t *testing.T) {
	p := newPool(t, "min_count", "3")
	p.EC2.DropTagsAtTermination()
	p.EC2.KillLaunches(fakeec2.Where{}, fakeec2.Reason{
		Code:    "Client.VolumeLimitExceeded",
		Message: "Volume limit exceeded",
	})

	p.UntilLogged("launches-dying", "launches pause until")
	p.Until("the whole wave to be seen dead", func() bool {
		return len(p.EC2.Instances()) == 3 && p.Status().Count == 0
	})

	p.HoldsAt(0, aWhile)
	assert.Len(t, p.EC2.Instances(), 3)
}

func TestNamingAPoolDelaysNoRemovalAndIsOneLine(t *testing.T) {
	p := newPool(t)
	nodes := p.Populate(3, 3, 3)
	named := make(chan struct{})
	p.EC2.Inject(fakeec2.Fault{Action: "CreateTags", Times: 1, Before: func(fakeec2.Call) { <-named }})
	p.Look()

	p.Scale(8)
	p.Until("a node to go", func() bool { return len(p.EC2.Live()) == len(nodes)-1 })
	close(named)

	p.UntilLogged("tagged instances")
	assert.Regexp(t, "count=[89]", p.Plugin.Log.Lines("tagged instances")[0])
}

func TestTheExamplePoliciesWorkInEveryPartition(t *testing.T) {
	for _, region := range []string{"us-gov-west-1", "cn-north-1"} {
		t.Run(region, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t, rig.WorldOptions{Region: region})
			arn := w.AddTargetGroup(fakeec2.TargetGroup{}, nil)
			p := w.Manage("aws_target_group_arns", arn)
			use(p, func(d *fakeec2.TemplateData) {
				d.KMSKey = "KEY-ID"
				d.Image = "resolve:ssm:/nomad/client-image"
			})

			p.Scale(2)
			p.Until("the registrations", func() bool { return len(w.EC2.Targets(arn)) == 2 })
			p.Scale(0)
			p.SettleAt(0, 0, 0)
		})
	}
}

func TestMoreTagsThanEC2AllowsAreRefusedBeforeAnyLaunch(t *testing.T) {
	tags := lo.Times(35, func(n int) string { return fmt.Sprintf("policy%d=x", n) })
	p := newPool(t, "aws_tags", strings.Join(tags, ","))
	use(p, func(d *fakeec2.TemplateData) {
		d.Tags = map[string]map[string]string{"instance": {"one": "x", "two": "x", "three": "x"}}
	})

	require.ErrorContains(t, p.TryScale(1), "come to 51, and EC2 allows 50; remove 1 of them")

	assert.Empty(t, p.Fleets())
}

func TestATemplateWithStopProtectionLaunchesNoSpot(t *testing.T) {
	p := newPool(t, "aws_capacity_types", "spot")
	use(p, func(d *fakeec2.TemplateData) { d.DisableAPIStop = true })

	require.ErrorContains(t, p.TryScale(1), "DisableApiStop makes spot launches fail")

	assert.Empty(t, p.Fleets())
}
