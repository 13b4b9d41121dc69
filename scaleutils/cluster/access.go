package cluster

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	// madeUpNamespace can be read only through a rule for every namespace.
	madeUpNamespace = "aws-ec2-probe-no-such-namespace"
	// streamTimeout is how long a stream has for its first heartbeat.
	streamTimeout = time.Second
	// muteFor is how long streams are left alone once none has answered.
	muteFor = time.Minute

	grantAll   = `; give it namespace "*" { capabilities = ["read-job"] }`
	noWildcard = "the Nomad token has no rule that lets it read jobs in every namespace" + grantAll
	someDenied = "the Nomad token is denied read-job in at least one namespace" + grantAll + " and no narrower rule without it"
)

// hidden says how the token is unable to see all work, or returns "". Nomad
// drops unreadable namespaces from a list without a word, which would make a
// busy node look empty.
func (v *View) hidden(ctx context.Context) (string, error) {
	_, _, err := get[[]struct{}](ctx, v, "/v1/allocations", api.QueryOptions{Namespace: madeUpNamespace, PerPage: 1})
	switch {
	case forbidden(err):
		return noWildcard, nil
	case err != nil:
		return "", err
	case v.namespaceDenied(ctx):
		return someDenied, nil
	}
	return "", ctx.Err()
}

// streamVerdict is what the event stream last said of the token.
type streamVerdict struct {
	denied bool
	// muteSince is when it last said nothing at all.
	muteSince time.Time
}

// namespaceDenied finds an explicit deny. From Nomad 1.9.6, allocations can be
// followed across namespaces only by a token that may read every one of them.
func (v *View) namespaceDenied(ctx context.Context) bool {
	switch {
	case time.Since(v.stream.muteSince) < muteFor:
	case v.streams(ctx, api.TopicAllocation):
		v.stream.denied = false
	case v.streams(ctx, api.TopicNode):
		// A second try tells a refusal from a server that was busy.
		v.stream.denied = !v.streams(ctx, api.TopicAllocation)
	case ctx.Err() == nil:
		// Streams are switched off, or a proxy holds them back, which proves nothing.
		v.stream.muteSince = time.Now()
	}
	return v.stream.denied
}

// streams reports whether a topic can be followed across all namespaces. An open
// stream sends a heartbeat at once. The status says nothing: Nomad 1.11 refuses
// with a 200, and then silence.
func (v *View) streams(ctx context.Context, topic api.Topic) bool {
	return v.request(ctx, "probe the event stream", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, streamTimeout)
		defer cancel()
		q := api.QueryOptions{Namespace: api.AllNamespacesNamespace, Params: map[string]string{"topic": string(topic) + ":none"}}
		body, err := v.client.Raw().Response("/v1/event/stream", q.WithContext(ctx))
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.ReadFull(body, make([]byte, 1))
		return err
	}) == nil
}

// CanDrain reports whether the token may drain nodes. It changes nothing: Nomad
// checks the right first, and then finds that the node does not exist.
func (v *View) CanDrain(ctx context.Context) (bool, error) {
	const noSuchNode = "00000000-0000-0000-0000-000000000000"
	err := v.request(ctx, "probe the right to drain", func(ctx context.Context) error {
		_, err := v.client.Nodes().ToggleEligibility(noSuchNode, true, new(api.WriteOptions).WithContext(ctx))
		return err
	})
	if denied(err) {
		return false, nil
	}
	return true, ignoreMissingNode(err)
}

// denied also knows a refusal that Nomad relays with status 500.
func denied(err error) bool {
	return forbidden(err) || err != nil && strings.Contains(err.Error(), api.PermissionDeniedErrorContent)
}

// ignoreMissingNode drops the error that a write to an unknown node gives. Nomad
// sends it with status 500, so only the text tells it apart.
func ignoreMissingNode(err error) error {
	if err != nil && strings.Contains(err.Error(), "node not found") {
		return nil
	}
	return err
}
