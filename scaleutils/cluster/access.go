package cluster

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

const (
	// madeUpNamespace does not exist, so a token can read it only through a rule for every namespace.
	madeUpNamespace = "aws-ec2-probe-no-such-namespace"
	// streamTimeout is how long an event stream has for its first heartbeat.
	streamTimeout = time.Second
	// settledFor is how long a probe that found no denied namespace holds, if no namespace changes.
	settledFor = time.Minute

	grantAll   = `; give it namespace "*" { capabilities = ["read-job"] }`
	noWildcard = "the Nomad token has no rule that lets it read jobs in every namespace" + grantAll
	someDenied = "the Nomad token is denied read-job in at least one namespace" + grantAll +
		" and no narrower rule without it"
)

// hidden says how the token is unable to see all work, or returns "". Nomad
// drops unreadable namespaces from a list without a word, which would make a
// busy node look empty.
func (v *View) hidden(ctx context.Context) (string, error) {
	q := api.QueryOptions{Namespace: madeUpNamespace, PerPage: 1}
	_, _, err := get[[]struct{}](ctx, v.connection, "/v1/allocations", q)
	switch {
	case nomad.Forbidden(err):
		return noWildcard, nil
	case err != nil:
		return "", err
	}
	if err := v.denyTurn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer v.denyTurn.Release(1)
	if err := v.lookForDeny(ctx); err != nil {
		return "", err
	}
	if v.deny.found {
		return someDenied, nil
	}
	return "", nil
}

// denyProbe is the last search for a namespace that the token is denied.
type denyProbe struct {
	found bool
	// settled is when the probe last found no such namespace, or could not tell.
	settled time.Time
	// namespaces are those that the token saw then, and index is their table's. A change to either
	// calls for a new probe.
	namespaces []struct{ Name string }
	index      uint64
}

// lookForDeny brings v.deny up to date. From Nomad 1.9.6, only a token that may read every namespace
// can follow the events of allocations across namespaces. Nomad logs an error for each stream that
// is hung up on, so the probe runs seldom.
func (v *View) lookForDeny(ctx context.Context) error {
	namespaces, index, err := get[[]struct{ Name string }](ctx, v.connection, "/v1/namespaces", api.QueryOptions{})
	if err != nil {
		return err
	}
	last := v.deny
	unchanged := index == last.index && slices.Equal(namespaces, last.namespaces)
	if unchanged && time.Since(last.settled) < settledFor {
		return nil
	}
	next := denyProbe{settled: time.Now(), namespaces: namespaces, index: index}
	switch {
	case v.aclsOff(ctx), v.streams(ctx, api.TopicAllocation):
	// The token can read every namespace.
	case !v.streams(ctx, api.TopicNode):
		// Streams are switched off, or a proxy holds them back, which proves nothing.
		next.found = last.found
	case !v.streams(ctx, api.TopicAllocation):
		// The second try tells a refusal from a server that was busy.
		next = denyProbe{found: true}
	}
	if ctx.Err() == nil {
		v.deny = next
	}
	return ctx.Err()
}

// aclsOff reports whether the cluster is known to have no access control.
func (c *connection) aclsOff(ctx context.Context) bool {
	_, _, err := get[[]struct{}](ctx, c, "/v1/acl/policies", api.QueryOptions{})
	return nomad.HasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "ACL support disabled")
}

// streams reports whether a topic can be followed across all namespaces. An open
// stream sends a heartbeat at once. The status says nothing: Nomad 1.11 refuses
// with a 200, and then silence.
func (c *connection) streams(ctx context.Context, topic api.Topic) bool {
	err := c.request(ctx, "probe the event stream", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, streamTimeout)
		defer cancel()
		q := api.QueryOptions{
			Namespace: api.AllNamespacesNamespace,
			Params:    map[string]string{"topic": string(topic) + ":none"},
		}
		body, err := c.client.Raw().Response("/v1/event/stream", q.WithContext(ctx))
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.ReadFull(body, make([]byte, 1))
		return err
	})
	return err == nil
}

// CanDrain reports whether the token may drain nodes. It changes nothing: Nomad
// checks the right first, and then finds that the node does not exist.
func (w *writer) CanDrain(ctx context.Context) (bool, error) {
	const noSuchNode = "00000000-0000-0000-0000-000000000000"
	err := w.request(ctx, "probe the right to drain", func(ctx context.Context) error {
		_, err := w.client.Nodes().ToggleEligibility(noSuchNode, true, new(api.WriteOptions).WithContext(ctx))
		return err
	})
	if denied(err) {
		return false, nil
	}
	return true, ignoreMissingNode(err)
}

// denied reports whether Nomad refused the token. It also recognises a refusal that Nomad relays with status 500.
func denied(err error) bool {
	return nomad.Forbidden(err) || err != nil && strings.Contains(err.Error(), api.PermissionDeniedErrorContent)
}

// ignoreMissingNode drops the error that a write to an unknown node gives. Nomad
// sends it with status 500, so only the text tells it apart.
func ignoreMissingNode(err error) error {
	if err != nil && strings.Contains(err.Error(), "node not found") {
		return nil
	}
	return err
}
