package awsec2

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Launch asks for one instant fleet. An error of class Unknown means that
// instances may have started; after any other, this call started none.
func (c *Client) Launch(ctx context.Context, l cloud.Launch) (cloud.Outcome, error) {
	var attempts attemptWatcher
	input := fleetInput(l)
	input.ClientToken = &l.ID
	out, err := c.api.CreateFleet(ctx, input, ec2.WithAPIOptions(attempts.attach))
	if err != nil {
		last := service.Cause(err)
		// No attempt of this call has launched anything under a token that another request holds.
		if attempts.inDoubt && last.Class != cloud.TokenInUse {
			last.Class = cloud.Unknown
		}
		return cloud.Outcome{}, service.Failed("CreateFleet", last)
	}
	instances := launched(l, out.Instances)
	if len(instances) == 0 && len(out.Errors) == 0 {
		return cloud.Outcome{}, badReply("CreateFleet", "the reply holds neither instances nor errors")
	}
	return cloud.Outcome{Instances: instances, Refusals: refusals(l, out.Errors, len(instances) > 0)}, nil
}

// attemptWatcher sees each attempt of one call, since the SDK returns only the error of the last.
// inDoubt is true if any attempt may have launched instances without saying so.
type attemptWatcher struct{ inDoubt bool }

func (w *attemptWatcher) attach(stack *middleware.Stack) error {
	watch := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
		middleware.DeserializeOutput, middleware.Metadata, error,
	) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if err != nil && service.Cause(err).Class == cloud.Unknown {
			w.inDoubt = true
		}
		return out, metadata, err
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("WatchAttempts", watch), middleware.Before)
}

func fleetInput(l cloud.Launch) *ec2.CreateFleetInput {
	overrides := make([]types.FleetLaunchTemplateOverridesRequest, len(l.Types))
	for i, instanceType := range l.Types {
		overrides[i] = types.FleetLaunchTemplateOverridesRequest{
			InstanceType: types.InstanceType(instanceType),
			SubnetId:     &l.Subnet,
		}
		if l.PinsImage {
			overrides[i].ImageId = &l.Source.Image
		}
		if l.Market == cloud.OnDemand && !l.ByAttributes && !l.LowestPrice {
			overrides[i].Priority = aws.Float64(float64(i))
		}
	}
	input := &ec2.CreateFleetInput{
		Type: types.FleetTypeInstant,
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{
				LaunchTemplateId: &l.Source.Template, Version: aws.String(strconv.FormatInt(l.Source.Version, 10)),
			},
			Overrides: overrides,
		}},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       aws.Int32(int32(l.Count)),
			DefaultTargetCapacityType: types.DefaultTargetCapacityType(l.Market),
		},
		TagSpecifications: append(instanceAndDiskTags(l.Tags), tagSpecifications(l.Tags, types.ResourceTypeFleet)...),
	}
	switch {
	case l.Market == cloud.Spot:
		input.SpotOptions = &types.SpotOptionsRequest{
			AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized,
		}
	case l.ByAttributes || l.LowestPrice:
		input.OnDemandOptions = onDemandOptions(types.FleetOnDemandAllocationStrategyLowestPrice)
	default:
		input.OnDemandOptions = onDemandOptions(types.FleetOnDemandAllocationStrategyPrioritized)
	}
	return input
}

// onDemandOptions has open capacity reservations used first, since they are paid for either way.
func onDemandOptions(strategy types.FleetOnDemandAllocationStrategy) *types.OnDemandOptionsRequest {
	return &types.OnDemandOptionsRequest{
		AllocationStrategy: strategy,
		CapacityReservationOptions: &types.CapacityReservationOptionsRequest{
			UsageStrategy: types.FleetCapacityReservationUsageStrategyUseCapacityReservationsFirst,
		},
	}
}

// instanceAndDiskTags returns what a launch asks to have on each instance, and on that instance's own disks.
func instanceAndDiskTags(tags cloud.Tags) []types.TagSpecification {
	onInstance := tagSpecifications(tags, types.ResourceTypeInstance)
	onDisks := tagSpecifications(rootVolumeTags(tags), types.ResourceTypeVolume)
	return slices.Concat(onInstance, onDisks)
}

// rootVolumeTags leaves out the ordinal, which would make an instance's own disks pass for data volumes.
func rootVolumeTags(tags cloud.Tags) cloud.Tags {
	return lo.Reject(tags, func(tag cloud.Tag, _ int) bool {
		return tag.Key == cloud.TagOrdinal || tag.Key == cloud.TagVolume
	})
}

func launched(l cloud.Launch, groups []types.CreateFleetInstance) []cloud.Instance {
	var instances []cloud.Instance
	for _, group := range groups {
		for _, id := range group.InstanceIds {
			instances = append(instances, cloud.Instance{
				ID: id, Zone: l.Zone, Subnet: l.Subnet, Type: string(group.InstanceType), Market: l.Market,
				State: cloud.Pending, Source: l.Source, Tags: slices.Clone(l.Tags),
			})
		}
	}
	return instances
}

// refusals reads a fleet's errors, each of which concerns one type.
func refusals(l cloud.Launch, reported []types.CreateFleetError, launchedSome bool) []cloud.Refusal {
	// Beside any other code, this one means that EC2 did not try the type.
	untried := func(e types.CreateFleetError) bool { return aws.ToString(e.ErrorCode) == codeUnfulfillable }
	tried := slices.DeleteFunc(slices.Clone(reported), untried)
	if len(tried) > 0 {
		reported = tried
	}
	requestWorks := launchedSome || slices.ContainsFunc(reported, func(e types.CreateFleetError) bool {
		class := fleetCause(e).Class
		return class == cloud.Capacity || class == cloud.Quota
	})

	var found []cloud.Refusal
	for _, e := range reported {
		why := fleetCause(e)
		offer := cloud.Offer{Zone: l.Zone, Subnet: l.Subnet, Market: l.Market}
		echoed := string(lo.FromPtr(lo.FromPtr(e.LaunchTemplateAndOverrides).Overrides).InstanceType)
		if slices.Contains(l.Types, echoed) {
			offer.Type = echoed
		}
		// The fault is in this type alone, as when the image is for another architecture.
		if why.Class == cloud.Configuration && requestWorks && offer.Type != "" {
			why.Class = cloud.Unsupported
		}
		refusal := cloud.Refuse(offer, why)
		same := func(r cloud.Refusal) bool { return r.Scope == refusal.Scope && r.Cause.Code == why.Code }
		if !slices.ContainsFunc(found, same) {
			found = append(found, refusal)
		}
	}
	return found
}

func fleetCause(e types.CreateFleetError) cloud.Error {
	return service.Classify(aws.ToString(e.ErrorCode), aws.ToString(e.ErrorMessage), http.StatusOK)
}
