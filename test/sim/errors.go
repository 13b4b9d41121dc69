package sim

import "aws-ec2/cloud"

func ec2Error(class cloud.Class, code string) *cloud.Error {
	return &cloud.Error{Class: class, Code: code, Message: "so says EC2"}
}

// These are errors of EC2.
var (
	errNotFound  = ec2Error(cloud.NotFound, "InvalidInstanceID.NotFound")
	errNoVolume  = ec2Error(cloud.NotFound, "InvalidVolume.NotFound")
	errThrottled = ec2Error(cloud.Throttle, "RequestLimitExceeded")
)

// These are errors of Auto Scaling, and of other services of AWS.
var (
	errDenied   = &cloud.Error{Class: cloud.Access, Code: cloud.CodeAccessDenied, Message: "so says AWS"}
	errNoAction = &cloud.Error{
		Class:   cloud.Busy,
		Code:    "ValidationError",
		Message: "No active Lifecycle Action found",
	}
	errValidation = &cloud.Error{Class: cloud.Configuration, Code: "ValidationError", Message: "so says AWS"}
)
