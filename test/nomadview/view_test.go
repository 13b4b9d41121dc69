// Package nomadview tests the plugin's view of Nomad against a real server.
package nomadview

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

// watched is a server, and one view of it whose caches live as long as the test.
type watched struct {
	*rig.Nomad
	t    *testing.T
	view *cluster.View
}

func watch(t *testing.T, opts rig.NomadOptions) *watched {
	t.Helper()
	t.Parallel()
	server := rig.StartNomad(t, opts)
	return (&watched{Nomad: server}).as(t, server.Token)
}

// as returns a new view of the same server, through a token.
func (w *watched) as(t *testing.T, token string) *watched {
	t.Helper()
	view, err := cluster.New(api.Config{Address: w.Addr, SecretID: token}, nil)
	require.NoError(t, err)
	return &watched{Nomad: w.Nomad, t: t, view: view}
}

func (w *watched) work() *nomad.Work {
	w.t.Helper()
	_, work, err := w.view.Work(w.t.Context())
	require.NoError(w.t, err)
	return work
}

// node reads a node through the view's cached list. It returns nil if the node is not in the list.
func (w *watched) node(id string) *nomad.Node {
	w.t.Helper()
	nodes, err := w.view.Nodes(w.t.Context(), 0)
	require.NoError(w.t, err)
	i := slices.IndexFunc(nodes, func(n *nomad.Node) bool { return n.ID == id })
	if i < 0 {
		return nil
	}
	return nodes[i]
}

func (w *watched) allocs(job string) []*nomad.Alloc {
	w.t.Helper()
	return slices.DeleteFunc(w.work().Allocs, func(a *nomad.Alloc) bool { return a.Group.Job.Name != job })
}

func mainGroup(job string) nomad.TaskGroupID {
	return nomad.TaskGroupID{Job: nomad.JobID{Namespace: api.DefaultNamespace, Name: job}, Name: "main"}
}
