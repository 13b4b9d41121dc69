package cloud

import "errors"

// Class groups a provider's errors by the right reaction to them.
type Class string

// The classes of error.
const (
	// Capacity means the zone has none of that type left in that market.
	Capacity Class = "capacity"
	// Unsupported means the zone does not sell that type.
	Unsupported Class = "unsupported"
	// SubnetFull means the subnet has no free address.
	SubnetFull Class = "subnet-full"
	// Quota means the account may run no more of that type in that market.
	Quota Class = "quota"
	// Throttle means nothing was done, and the call may be repeated later.
	Throttle Class = "throttle"
	// Busy means nothing was done to that one instance, and the call may be repeated later.
	Busy Class = "busy"
	// Unknown means the call may or may not have taken effect.
	Unknown Class = "unknown"
	// TokenInUse means that an earlier request, with other parameters, has used the launch's ID.
	TokenInUse Class = "taken"
	// Access means the credentials are bad or lack a permission.
	Access Class = "access"
	// MarketAccess means the account may not use that market.
	MarketAccess Class = "market-access"
	// Configuration means the request can never work as it is.
	Configuration Class = "configuration"
	// Protected means the instance is locked against termination.
	Protected Class = "protected"
	// NotFound means the provider does not know the instance, or not yet.
	NotFound Class = "not-found"
)

// Error is a failure that the provider reported, or a failure to reach it.
type Error struct {
	Class Class
	// Code and Message are the provider's own. Code is "" if it gave no answer.
	Code, Message string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Message
	}
	return e.Code + ": " + e.Message
}

// Denies reports whether trying again would not help until someone grants a right,
// or lifts a protection. Credentials that have expired may be fresh by the next try.
func (e Error) Denies() bool { return e.Class == Protected || e.Class == Access && !e.FailsEveryCall() }

// The codes for good credentials that lack the right to one call: EC2's, and that of other services.
const (
	CodeUnauthorized = "UnauthorizedOperation"
	CodeAccessDenied = "AccessDenied"
)

// FailsEveryCall reports whether the error says nothing about what was asked: the
// provider did not answer, is throttling, or did not accept the credentials at all.
func (e Error) FailsEveryCall() bool {
	rejectsCredentials := e.Class == Access && e.Code != CodeUnauthorized && e.Code != CodeAccessDenied
	return e.Class == Throttle || e.Class == Unknown || rejectsCredentials
}

// AsError returns the Error in err's chain, or one of class Unknown.
func AsError(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return *e
	}
	return Error{Class: Unknown, Message: err.Error()}
}

// MayHaveHappened reports whether a write that failed may have taken effect all the same.
func MayHaveHappened(err error) bool {
	return !errors.Is(err, ErrNotSent) && AsError(err).Class == Unknown
}

// ErrNotSent is in the chain of an error that kept a write from being sent at all.
var ErrNotSent = errors.New("not sent")

// Failure is an error that concerns one instance of a batch.
type Failure struct {
	Instance string
	Cause    Error
}
