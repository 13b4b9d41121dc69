package assumptions

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsec2"
)

// admin makes the calls that the plugin never does.
type admin struct {
	ec2       *ec2.Client
	balancers *elb.Client
	groups    *asg.Client
}

func newAdmin(s awsapi.Session) admin {
	return admin{ec2.NewFromConfig(s.Config), elb.NewFromConfig(s.Config), asg.NewFromConfig(s.Config)}
}

func ourTags() []types.Tag { return []types.Tag{{Key: aws.String(Name), Value: aws.String("true")}} }

func tagged(kind types.ResourceType) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: kind, Tags: ourTags()}}
}

// Furnish makes what the tests need, in a VPC of its own that has no way in or out. Each thing has
// the tag Name from its creation, so that Sweep finds it whenever this stops.
func Furnish(ctx context.Context, session awsapi.Session, image string) (Account, error) {
	a := newAdmin(session)
	account := Account{
		Session: session,
		Protect: func(ctx context.Context, id string) error { return a.protect(ctx, id, true) },
	}

	offerings, err := awsec2.New(session).Offerings(ctx, []string{InstanceType})
	if err != nil || len(offerings) == 0 {
		return account, fmt.Errorf("find a zone that sells %s: %w", InstanceType, cmp.Or(err, errors.New("none does")))
	}
	vpc, err := a.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{
		CidrBlock:         aws.String("10.0.0.0/24"),
		TagSpecifications: tagged(types.ResourceTypeVpc),
	})
	if err != nil {
		return account, err
	}
	subnet, err := a.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{
		VpcId:             vpc.Vpc.VpcId,
		CidrBlock:         vpc.Vpc.CidrBlock,
		AvailabilityZone:  &offerings[0].Zone,
		TagSpecifications: tagged(types.ResourceTypeSubnet),
	})
	if err != nil {
		return account, err
	}
	account.Subnet = *subnet.Subnet.SubnetId

	targetGroup, err := a.balancers.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name:       aws.String(Name),
		VpcId:      vpc.Vpc.VpcId,
		Protocol:   elbtypes.ProtocolEnumHttp,
		Port:       aws.Int32(80),
		TargetType: elbtypes.TargetTypeEnumInstance,
		Tags:       []elbtypes.Tag{{Key: aws.String(Name), Value: aws.String("true")}},
	})
	if err != nil {
		return account, err
	}
	account.TargetGroup = *targetGroup.TargetGroups[0].TargetGroupArn
	return account, a.makeGroup(ctx, account.Subnet, image)
}

func (a admin) makeGroup(ctx context.Context, subnet, image string) error {
	_, err := a.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String(Name),
		TagSpecifications:  tagged(types.ResourceTypeLaunchTemplate),
		LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: &image, InstanceType: InstanceType},
	})
	if err != nil {
		return err
	}
	_, err = a.groups.CreateAutoScalingGroup(ctx, &asg.CreateAutoScalingGroupInput{
		AutoScalingGroupName: aws.String(Name),
		MinSize:              aws.Int32(0),
		MaxSize:              aws.Int32(int32(len(ofGroups))),
		VPCZoneIdentifier:    &subnet,
		LaunchTemplate: &asgtypes.LaunchTemplateSpecification{
			LaunchTemplateName: aws.String(Name),
			Version:            aws.String("1"),
		},
		Tags: []asgtypes.Tag{
			{Key: aws.String(Name), Value: aws.String("true"), PropagateAtLaunch: aws.Bool(true)},
		},
	})
	if err != nil {
		return err
	}
	_, err = a.groups.PutLifecycleHook(ctx, &asg.PutLifecycleHookInput{
		AutoScalingGroupName: aws.String(Name),
		LifecycleHookName:    aws.String(Name),
		LifecycleTransition:  aws.String("autoscaling:EC2_INSTANCE_TERMINATING"),
		HeartbeatTimeout:     aws.Int32(300),
	})
	return err
}

func (a admin) protect(ctx context.Context, id string, on bool) error {
	_, err := a.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{
		InstanceId:            &id,
		DisableApiTermination: &types.AttributeBooleanValue{Value: &on},
	})
	return err
}
