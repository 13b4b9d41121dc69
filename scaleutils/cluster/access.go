package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	// madeUpNamespace can be read only through a rule for every namespace.
	madeUpNamespace = "aws-ec2-probe-no-such-namespace"
	// streamTimeout ends a probe that a buffering proxy leaves unanswered.
	streamTimeout = 2 * time.Second
)

// hidden says how the token is unable to see all work, or returns "". Nomad
// drops unreadable namespaces from a list without a word, which would make a
// busy node look empty.
func (v *View) hidden(ctx context.Context) (string, error) {
	const fix = `; give it namespace "*" { capabilities = ["read-job"] }`
	_, _, err := get[[]struct{}](ctx, v, "/v1/allocations", api.QueryOptions{Namespace: madeUpNamespace, PerPage: 1})
	switch {
	case forbidden(err):
		return "the Nomad token has no rule that lets it read jobs in every namespace" + fix, nil
	case err != nil:
		return "", err
	case v.streamRefused(ctx, api.TopicAllocation) && !v.streamRefused(ctx, api.TopicNode):
		// A token that is refused both may not stream at all, which proves nothing.
		return "the Nomad token is denied read-job in at least one namespace" + fix + " and no narrower rule without it", nil
	}
	return "", nil
}

// streamRefused reports whether the token may not follow a topic across all
// namespaces. Streams can be switched off, so other failures say nothing.
func (v *View) streamRefused(ctx context.Context, topic api.Topic) bool {
	return denied(v.request(ctx, "probe the event stream", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, streamTimeout)
		defer cancel()
		q := api.QueryOptions{Namespace: api.AllNamespacesNamespace, Params: map[string]string{"topic": string(topic) + ":none"}}
		body, err := v.client.Raw().Response("/v1/event/stream", q.WithContext(ctx))
		if err != nil {
			return err
		}
		return body.Close()
	}))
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

// denied also knows a refusal that Nomad relays from a stream with status 500.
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
