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

// commonClasses gives the class of the error codes that mean the same in every service.
// The codes for throttling are not here, because the SDK lists them.
var commonClasses = map[string]cloud.Class{
	cloud.CodeUnauthorized:  cloud.Access,
	cloud.CodeAccessDenied:  cloud.Access,
	"AuthFailure":           cloud.Access,
	"RequestExpired":        cloud.Access,
	"ExpiredToken":          cloud.Access,
	"InvalidClientTokenId":  cloud.Access,
	"SignatureDoesNotMatch": cloud.Access,
	"OptInRequired":         cloud.Access,

	"InternalError":      cloud.Unknown,
	"InternalFailure":    cloud.Unknown,
	"ServiceUnavailable": cloud.Unknown,
	"Unavailable":        cloud.Unknown,
}

// Service classifies the errors of one AWS service.
type Service struct {
	// Prefix is the prefix of the service's IAM actions, such as "ec2".
	Prefix string
	// Classes gives the class of the service's own error codes. A code that is not known at all is taken as a fault
	// of the configuration, unless it came with an HTTP status of 500 or more.
	Classes map[string]cloud.Class
	// Fixes say what to do about an error code, where AWS's own message does not.
	Fixes map[string]string
}

// Classify classifies an error that the service reported in a reply with the given HTTP status.
func (s Service) Classify(code, message string, status int) cloud.Error {
	class := cloud.Configuration
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		class = cloud.Throttle
	} else if status >= http.StatusInternalServerError {
		class = cloud.Unknown
	}
	// The encoded part of a denial runs to a thousand characters. Whoever needs it can find it in CloudTrail.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message:")
	fix := s.Fixes[code]
	if fix != "" {
		message = strings.TrimRight(message, ". ") + "; " + fix
	}
	return cloud.Error{Class: cmp.Or(s.Classes[code], commonClasses[code], class), Code: code, Message: message}
}

// Cause classifies an error from the SDK. An error without an answer from AWS has the class Unknown.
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

// Wrap gives the error of an SDK call its class and its IAM action. It returns nil, and any other error, unchanged.
func (s Service) Wrap(err error) error {
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return s.Failed(operation.Operation(), s.Cause(err))
	}
	return err
}

// Failed returns an error that names the IAM action, and wraps the cause.
func (s Service) Failed(action string, cause cloud.Error) error {
	return fmt.Errorf("%s:%s: %w", s.Prefix, action, &cause)
}
