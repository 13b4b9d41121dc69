package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// Origin returns the address and the region of the view's cluster.
func (v *View) Origin() string { return v.origin.address + " " + v.origin.region }

// Servers lists the servers of the view's region. That takes only the right to read nodes.
func (v *View) Servers(ctx context.Context) (servers nomad.Servers, err error) {
	reply, _, err := get[api.ServerMembers](ctx, v.connection, "/v1/agent/members", api.QueryOptions{})
	if err != nil {
		return servers, err
	}
	// The list has the servers of every federated region.
	region := cmp.Or(v.origin.region, reply.ServerRegion)
	for _, member := range reply.Members {
		id := member.Tags["id"]
		if id == "" || member.Tags["region"] != region {
			continue
		}
		if member.Status == "left" || member.Status == "leaving" {
			servers.Former = append(servers.Former, id)
		} else {
			servers.Current = append(servers.Current, id)
		}
	}
	if !servers.Known() {
		return servers, errors.New("nomad: /v1/agent/members lists no server of the region " + region)
	}
	return servers, nil
}
