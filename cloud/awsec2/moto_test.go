package awsec2_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsasg"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/cloud/awselb"
	"aws-ec2/test/loopback"
)

var motoKeys = credentials.NewStaticCredentialsProvider("key", "secret", "")

// createTemplateAndSubnet makes a launch template named "client", and a subnet in zone b.
func createTemplateAndSubnet(t *testing.T, url string) (subnetID string) {
	admin := ec2.New(ec2.Options{Region: "us-east-1", BaseEndpoint: &url, Credentials: motoKeys})
	vpc, err := admin.CreateVpc(t.Context(), &ec2.CreateVpcInput{CidrBlock: aws.String("10.0.0.0/16")})
	require.NoError(t, err)
	subnet, err := admin.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{
		VpcId: vpc.Vpc.VpcId, CidrBlock: aws.String("10.0.0.0/24"), AvailabilityZone: aws.String(zoneB),
	})
	require.NoError(t, err)
	_, err = admin.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String("client"),
		LaunchTemplateData: &types.RequestLaunchTemplateData{
			ImageId:      aws.String("ami-12345678"),
			InstanceType: types.InstanceTypeT3Small,
		},
	})
	require.NoError(t, err)
	return *subnet.Subnet.SubnetId
}

// Moto was written by others, so it checks that the client and the stand-in do
// not share a mistake about the wire format.
func TestAPoolLivesAndEndsOnMoto(t *testing.T) {
	url := loopback.StartMoto(t)
	subnetID := createTemplateAndSubnet(t, url)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ENDPOINT_URL", url)
	ctx, client := t.Context(), connect(t, someKeys)

	template, err := client.Template(ctx, "client", "$Default")
	require.NoError(t, err)
	assert.Equal(t, cloud.Template{
		Source:         cloud.Source{Template: template.Template, Version: 1},
		Name:           "client",
		DefaultVersion: 1,
		LatestVersion:  1,
		Type:           "t3.small",
		BootImage:      cloud.Image{ID: "ami-12345678"},
	}, template)
	_, err = client.Template(ctx, "absent", "1")
	requireClass(t, cloud.Configuration, err)

	subnets, err := client.Subnets(ctx, []string{subnetID})
	require.NoError(t, err)
	assert.Equal(t, []cloud.Subnet{{ID: subnetID, Zone: zoneB, Network: subnets[0].Network}}, subnets)
	offerings, err := client.Offerings(ctx, []string{"m5.large"})
	require.NoError(t, err)
	assert.Contains(t, offerings, cloud.Offering{Zone: zoneB, Type: "m5.large"})
	described, err := client.InstanceTypes(ctx, []string{"m5.large", "g4dn.xlarge", "m5.unknown"})
	require.NoError(t, err)
	want := slices.Clone(someTypes)
	want[1].PreviousGeneration = true // Moto's copy of AWS's data says so of m5, which the stand-in keeps current.
	assert.Equal(t, want, described)
	assert.Empty(t, members(t, client))

	var ids []string
	for _, market := range []cloud.Market{cloud.OnDemand, cloud.Spot} {
		outcome, err := client.Launch(ctx, cloud.Launch{
			ID: string(market), Source: template.Source, Zone: zoneB, Subnet: subnetID, Market: market,
			Types: []string{"m5.large"}, Count: 2, Tags: cloud.Tags{{Key: cloud.TagPool, Value: pool}},
		})
		require.NoError(t, err)
		ids = append(ids, idsOf(outcome.Instances)...)
	}
	require.Len(t, ids, 4)
	require.NoError(t, client.Tag(ctx, ids, teamTag))
	require.NoError(t, client.CanTag(ctx, ids[0]))
	assert.Empty(t, client.CanTerminate(ctx, ids))
	assert.Empty(t, client.TerminationProtection(ctx, ids))

	targetsComeAndGo(t, url, subnetID, ids)

	listed := members(t, client)
	assert.ElementsMatch(t, ids, idsOf(listed))
	markets := map[cloud.Market]int{}
	for _, instance := range listed {
		markets[instance.Market]++
		assert.Equal(t, []string{zoneB, subnetID, "m5.large", "running", "data"},
			[]string{instance.Zone, instance.Subnet, instance.Type, string(instance.State), instance.Tags.Get("team")})
		assert.NotZero(t, instance.Launched)
	}
	assert.Equal(t, map[cloud.Market]int{cloud.OnDemand: 2, cloud.Spot: 2}, markets)
	notices, err := client.ScheduledEvents(ctx, listed)
	require.NoError(t, err)
	assert.Empty(t, notices)

	const unknown = "i-0123456789abcdef0"
	assert.Equal(t, []string{unknown + " not-found"}, summarize(client.Terminate(ctx, append(ids, unknown))))
	for _, instance := range members(t, client) {
		assert.True(t, instance.State.Gone())
		assert.Nil(t, instance.Death)
	}
}

// targetsComeAndGo tests the client of the load balancers. It is here so that one moto serves both clients.
func targetsComeAndGo(t *testing.T, url, subnetID string, ids []string) {
	ctx := t.Context()
	session, err := awsapi.Open(ctx, someKeys)
	require.NoError(t, err)
	subnets, err := awsec2.New(session).Subnets(ctx, []string{subnetID})
	require.NoError(t, err)
	admin := elb.NewFromConfig(session.Config, func(o *elb.Options) { o.BaseEndpoint = &url })
	made, err := admin.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name:       aws.String("Web"),
		Protocol:   "HTTP",
		Port:       aws.Int32(8080),
		VpcId:      &subnets[0].Network,
		TargetType: "instance",
	})
	require.NoError(t, err)
	arn := *made.TargetGroups[0].TargetGroupArn
	client := awselb.New(session)

	group, err := client.TargetGroup(ctx, arn)
	require.NoError(t, err)
	assert.Empty(t, group.Balancers)
	assert.Equal(t, cloud.TargetGroup{
		ARN:       arn,
		Port:      8080,
		Network:   subnets[0].Network,
		Balancers: group.Balancers,
		Delay:     cloud.DefaultDelay,
	}, group)
	_, err = client.TargetGroup(ctx, arn+"0")
	requireClass(t, cloud.Configuration, err)

	assert.Empty(t, client.Register(ctx, arn, []cloud.Target{{Instance: ids[0]}, {Instance: ids[1], Port: 81}}))
	assert.Empty(t, client.Deregister(ctx, arn, []cloud.Target{{Instance: ids[2]}, {Instance: ids[1], Port: 81}}))
	targets, err := client.Targets(ctx, arn)
	require.NoError(t, err)
	assert.Equal(t, []cloud.Target{{Instance: ids[0], Port: 8080, State: cloud.TargetHealthy}}, targets)
}

func TestAGroupGrowsAndShrinksOnMoto(t *testing.T) {
	url, ctx := loopback.StartMoto(t), t.Context()
	session := awsapi.Session{Config: aws.Config{Region: "us-east-1", BaseEndpoint: &url, Credentials: motoKeys}}
	admin := autoscaling.NewFromConfig(session.Config)
	groups := awsasg.New(session)
	name := aws.String("workers")
	_, err := admin.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: name,
		MinSize:              aws.Int32(1),
		MaxSize:              aws.Int32(5),
		VPCZoneIdentifier:    aws.String(createTemplateAndSubnet(t, url)),
		LaunchTemplate: &asgtypes.LaunchTemplateSpecification{
			LaunchTemplateName: aws.String("client"),
			Version:            aws.String("1"),
		},
	})
	require.NoError(t, err)
	_, err = admin.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: name,
		LifecycleHookName:    aws.String("drain"),
		LifecycleTransition:  aws.String("autoscaling:EC2_INSTANCE_TERMINATING"),
		HeartbeatTimeout:     aws.Int32(900),
	})
	require.NoError(t, err)

	require.NoError(t, groups.SetDesired(ctx, "workers", 3))
	g, err := groups.Group(ctx, "workers")
	require.NoError(t, err)
	require.Len(t, g.Members, 3)
	require.Equal(t, 3, g.Desired)
	require.Equal(t, 1, g.Min)
	require.Equal(t, 5, g.Max)
	require.Equal(t, zoneB, g.Members[0].Zone)
	require.Equal(t, cloud.InService, g.Members[0].Standing.Lifecycle)

	require.NoError(t, groups.Terminate(ctx, g.Members[0].ID, true))
	g, err = groups.Group(ctx, "workers")
	require.NoError(t, err)
	require.Equal(t, 2, g.Desired)
	hooks, err := groups.Hooks(ctx, "workers")
	require.NoError(t, err)
	require.Equal(t, []cloud.Hook{{Name: "drain", Timeout: 15 * time.Minute}}, hooks)
}
