package cloud

import (
	"strings"
)

// Refusal is a failed launch, and the offers that would fail the same way.
type Refusal struct {
	// Scope holds what the failure depends on. An empty field means any.
	Scope Offer
	Cause Error
}

// Refuse works out how far the failure of one offer reaches.
func Refuse(tried Offer, cause Error) Refusal {
	var scope Offer
	switch cause.Class {
	case Capacity:
		scope = Offer{Zone: tried.Zone, Type: tried.Type, Market: tried.Market}
	case Unsupported:
		scope = Offer{Zone: tried.Zone, Type: tried.Type}
	case SubnetFull:
		scope = Offer{Zone: tried.Zone, Subnet: tried.Subnet}
	case Quota:
		scope = Offer{Type: tried.Type, Market: tried.Market}
	case MarketAccess:
		scope = Offer{Market: tried.Market}
	default:
		// Any code can be about one subnet, as when it is in another VPC or IAM leaves it out.
		if !cause.FailsEveryCall() {
			scope = Offer{Zone: tried.Zone, Subnet: tried.Subnet, Market: tried.Market}
		}
	}
	return Refusal{Scope: scope, Cause: cause}
}

// Text says what was refused, and gives the provider's code and message.
func (r Refusal) Text() string {
	return strings.TrimPrefix(r.Scope.String()+": ", ": ") + r.Cause.Error()
}

// Covers reports whether the refusal applies to o.
func (r Refusal) Covers(o Offer) bool {
	matches := func(scope, value string) bool { return scope == "" || scope == value }
	return matches(r.Scope.Zone, o.Zone) && matches(r.Scope.Subnet, o.Subnet) &&
		matches(r.Scope.Type, o.Type) && matches(string(r.Scope.Market), string(o.Market))
}
