package check

import (
	"errors"
	"strings"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// The fixes for a missing permission.
const (
	allowInIAM = "allow it in the IAM policy, as examples/iam-policy.json does, " +
		"or iam-policy-optional.json beside it"
	allowInGroupIAM = "allow it in the IAM policy, as examples/iam-policy-group.json does"
)

// joinedError is what errors.Join returns.
type joinedError interface {
	error
	Unwrap() []error
}

// cloudFailed reports whether a call to AWS failed, and records each cause. A missing permission is a
// fault of the topic iam. Any other refusal is a fault of the given topic, with the given fix.
func (j *judge) cloudFailed(topic string, err error, fix string) bool {
	if joined, ok := errors.AsType[joinedError](err); ok {
		for _, part := range joined.Unwrap() {
			j.cloudFailed(topic, part, fix)
		}
		return true
	}
	switch {
	case err == nil:
		return false
	case failsEveryCall(err):
		j.unanswered = append(j.unanswered, err)
	case isAccessError(err) && j.Spec.ASG != "":
		j.fault(topicIAM, "%s", withFix(err, allowInGroupIAM))
	case isAccessError(err):
		j.fault(topicIAM, "%s", withFix(err, allowInIAM))
	default:
		j.fault(topic, "%s", withFix(err, fix))
	}
	return true
}

// nomadFailed reports whether a call to Nomad failed, and records why.
func (j *judge) nomadFailed(err error, fix string) bool {
	if nomad.Forbidden(err) {
		j.fault(topicNomad, "the token was refused (%v); %s", err, fix)
	} else if err != nil {
		j.unanswered = append(j.unanswered, err)
	}
	return err != nil
}

func failsEveryCall(err error) bool { return err != nil && cloud.AsError(err).FailsEveryCall() }

func isAccessError(err error) bool { return err != nil && cloud.AsError(err).Class == cloud.Access }

// withFix joins AWS's message, less its full stop, and the fix if there is one.
func withFix(err error, fix string) string {
	message := strings.TrimRight(err.Error(), ". ")
	if fix == "" {
		return message
	}
	return message + "; " + fix
}
