package awsec2

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

const (
	codeDryRunPassed  = "DryRunOperation"
	codeUnfulfillable = "UnfulfillableCapacity"
	codeNoServiceRole = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
	codeCombination   = "InvalidParameterCombination"
)

// classes sorts EC2's own error codes.
var classes = map[string]cloud.Class{
	"InsufficientInstanceCapacity": cloud.Capacity,
	"InsufficientCapacity":         cloud.Capacity,
	"InsufficientHostCapacity":     cloud.Capacity,
	"InsufficientVolumeCapacity":   cloud.Capacity,
	"ReservationCapacityExceeded":  cloud.Capacity,
	"InsufficientAddressCapacity":  cloud.Capacity,
	"SpotMaxPriceTooLow":           cloud.Capacity,
	codeUnfulfillable:              cloud.Capacity,

	"Unsupported":                  cloud.Unsupported,
	"VolumeTypeNotAvailableInZone": cloud.Unsupported,
	"InvalidFleetConfiguration":    cloud.Unsupported,

	"InsufficientFreeAddressesInSubnet": cloud.SubnetFull,

	"VcpuLimitExceeded":            cloud.Quota,
	"MaxSpotInstanceCountExceeded": cloud.Quota,
	"InstanceLimitExceeded":        cloud.Quota,
	"MaxFleetCountExceeded":        cloud.Quota,

	// The SDK lists the other codes of this class.
	"RequestResourceCountExceeded": cloud.Throttle,

	"IdempotentParameterMismatch": cloud.TokenInUse,

	"Blocked":             cloud.Access,
	"PendingVerification": cloud.Access,

	codeNoServiceRole: cloud.MarketAccess,

	"OperationNotPermitted": cloud.Protected,

	"VolumeInUse":                cloud.Busy,
	"IncorrectState":             cloud.Busy,
	"IncorrectModificationState": cloud.Busy,

	"InvalidInstanceID.NotFound": cloud.NotFound,
	"InvalidVolume.NotFound":     cloud.NotFound,
}

// deaths sorts the state reasons that mean that a launch failed after EC2 had
// accepted it. EC2's own faults count as Capacity, since another zone may work.
var deaths = map[string]cloud.Class{
	"Server.InsufficientInstanceCapacity": cloud.Capacity,
	"Server.InternalError":                cloud.Capacity,
	"Client.InternalError":                cloud.Configuration,
	"Client.InvalidKMSKey.InvalidState":   cloud.Configuration,
	"Client.InvalidSnapshot.NotFound":     cloud.Configuration,
	"Client.VolumeLimitExceeded":          cloud.Configuration,
}

var service = awsapi.Service{Prefix: "ec2", Classes: classes, Fixes: fixes}

// permitted reads the result of a dry run, which is an error even when it passes.
func permitted[Output any](_ Output, err error) error {
	if err == nil || service.Cause(err).Code == codeDryRunPassed {
		return nil
	}
	return service.Wrap(err)
}

// badReply is the error for a reply that cannot be trusted, although EC2 reported no failure.
func badReply(action, message string) error {
	return service.Failed(action, cloud.Error{Class: cloud.Unknown, Message: message})
}

// missing is the error for something that the policy names, and that does not exist.
func missing(action, format string, args ...any) error {
	return service.Failed(action, cloud.Error{Class: cloud.Configuration, Message: fmt.Sprintf(format, args...)})
}

// death returns the launch failure that a state reason tells of, or nil.
func death(reason types.StateReason) *cloud.Error {
	code := aws.ToString(reason.Code)
	message := aws.ToString(reason.Message)
	// The message starts with a code too, which can be the more exact one.
	innerCode, rest, _ := strings.Cut(message, ": ")
	if deaths[innerCode] != "" {
		code = innerCode
		message = rest
	}
	if deaths[code] == "" {
		return nil
	}
	why := service.Classify(code, message, http.StatusOK)
	why.Class = deaths[code]
	return &why
}
