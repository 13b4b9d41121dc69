package awsec2

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"aws-ec2/cloud"
)

const (
	codeDryRunPassed  = "DryRunOperation"
	codeUnfulfillable = "UnfulfillableCapacity"
	codeNoServiceRole = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
	codeCombination   = "InvalidParameterCombination"
)

// classes sorts EC2's error codes. Any other code blames the request, unless it
// came with a status of 500 or more.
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

	"InternalError":      cloud.Unknown,
	"InternalFailure":    cloud.Unknown,
	"ServiceUnavailable": cloud.Unknown,
	"Unavailable":        cloud.Unknown,
	// An earlier request used the token, and may have launched.
	"IdempotentParameterMismatch": cloud.Unknown,

	cloud.CodeUnauthorized:  cloud.Access,
	"AuthFailure":           cloud.Access,
	"RequestExpired":        cloud.Access,
	"ExpiredToken":          cloud.Access,
	"InvalidClientTokenId":  cloud.Access,
	"SignatureDoesNotMatch": cloud.Access,
	"Blocked":               cloud.Access,
	"OptInRequired":         cloud.Access,
	"PendingVerification":   cloud.Access,

	codeNoServiceRole: cloud.MarketAccess,

	"OperationNotPermitted": cloud.Protected,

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

// classify sorts an error that EC2 reported in a reply of the given status.
func classify(code, message string, status int) cloud.Error {
	class, known := classes[code]
	switch _, throttled := retry.DefaultThrottleErrorCodes[code]; {
	case known:
	case throttled:
		class = cloud.Throttle
	case status >= http.StatusInternalServerError:
		class = cloud.Unknown
	default:
		class = cloud.Configuration
	}
	// The encoded part runs to a thousand characters, and CloudTrail keeps it.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message:")
	return cloud.Error{Class: class, Code: code, Message: withFix(code, message)}
}

// cause sorts an error from the SDK.
func cause(err error) cloud.Error {
	if known, ok := errors.AsType[*cloud.Error](err); ok {
		return *known
	}
	reported, answered := errors.AsType[smithy.APIError](err)
	response, received := errors.AsType[*smithyhttp.ResponseError](err)
	if answered && received {
		return classify(reported.ErrorCode(), reported.ErrorMessage(), response.HTTPStatusCode())
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		err = operation.Err
	}
	return cloud.Error{Class: cloud.Unknown, Message: err.Error()}
}

// wrap gives an error from the SDK its class and its IAM action. It passes nil.
func wrap(err error) error {
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return failed(operation.Operation(), cause(err))
	}
	return err
}

func failed(action string, cause cloud.Error) error {
	return fmt.Errorf("ec2:%s: %w", action, &cause)
}

// permitted reads the result of a dry run, which is an error even when it passes.
func permitted[Output any](_ Output, err error) error {
	if err == nil || cause(err).Code == codeDryRunPassed {
		return nil
	}
	return wrap(err)
}

// death returns the launch failure that a state reason tells of, or nil.
func death(reason types.StateReason) *cloud.Error {
	code, message := aws.ToString(reason.Code), aws.ToString(reason.Message)
	// The message starts with a code too, which can be the more exact one.
	if inner, rest, _ := strings.Cut(message, ": "); deaths[inner] != "" {
		code, message = inner, rest
	}
	if deaths[code] == "" {
		return nil
	}
	return &cloud.Error{Class: deaths[code], Code: code, Message: withFix(code, message)}
}

// classifiedCredentials marks a failure to get credentials as an access fault,
// which would otherwise read as a request that may have reached EC2.
type classifiedCredentials struct{ source aws.CredentialsProvider }

func (c classifiedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.source.Retrieve(ctx)
	if err != nil {
		return found, &cloud.Error{Class: cloud.Access, Message: "no AWS credentials: " + err.Error()}
	}
	return found, nil
}
