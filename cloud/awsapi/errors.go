package awsapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"aws-ec2/cloud"
)

// common are the codes that mean the same in every service. The SDK lists those of throttling.
var common = map[string]cloud.Class{
	cloud.CodeUnauthorized: cloud.Access, cloud.CodeAccessDenied: cloud.Access,
	"AuthFailure": cloud.Access, "RequestExpired": cloud.Access, "ExpiredToken": cloud.Access, "InvalidClientTokenId": cloud.Access,
	"SignatureDoesNotMatch": cloud.Access, "OptInRequired": cloud.Access,

	"InternalError": cloud.Unknown, "InternalFailure": cloud.Unknown, "ServiceUnavailable": cloud.Unknown, "Unavailable": cloud.Unknown,
}

// Service sorts the errors of one AWS service.
type Service struct {
	// Prefix is that of its IAM actions.
	Prefix string
	// Classes sorts its own codes. Any other blames the request, unless it came with a status of 500 or more.
	Classes map[string]cloud.Class
	// Fixes say what to do about the codes whose own message does not.
	Fixes map[string]string
}

// Classify sorts an error that the service reported in a reply of the given status.
func (s Service) Classify(code, message string, status int) cloud.Error {
	class := cloud.Configuration
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		class = cloud.Throttle
	} else if status >= http.StatusInternalServerError {
		class = cloud.Unknown
	}
	// The encoded part runs to a thousand characters, and CloudTrail keeps it.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message:")
	if fix := s.Fixes[code]; fix != "" {
		message = strings.TrimRight(message, ". ") + "; " + fix
	}
	return cloud.Error{Class: cmp.Or(s.Classes[code], common[code], class), Code: code, Message: message}
}

// Cause sorts an error from the SDK.
func (s Service) Cause(err error) cloud.Error {
	if known, ok := errors.AsType[*cloud.Error](err); ok {
		return *known
	}
	reported, answered := errors.AsType[smithy.APIError](err)
	response, received := errors.AsType[*smithyhttp.ResponseError](err)
	if answered && received {
		return s.Classify(reported.ErrorCode(), reported.ErrorMessage(), response.HTTPStatusCode())
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		err = operation.Err
	}
	return cloud.Error{Class: cloud.Unknown, Message: err.Error()}
}

// Wrap gives an error from the SDK its class and its IAM action. It passes nil.
func (s Service) Wrap(err error) error {
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return s.Failed(operation.Operation(), s.Cause(err))
	}
	return err
}

// Failed returns the error of an action.
func (s Service) Failed(action string, cause cloud.Error) error {
	return fmt.Errorf("%s:%s: %w", s.Prefix, action, &cause)
}
