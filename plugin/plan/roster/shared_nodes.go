package roster

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// findSharedNodes finds a node that has passed from one running instance to another,
// as happens when the image holds a client's data folder. Any of the instances may
// then run the node's work, and the others only look as if they had not joined.
func (r builder) findSharedNodes() {
	nodeless := r.Where(func(m *Member) bool { return m.Node == nil && m.Instance.State == cloud.Running })
	if len(nodeless) == 0 {
		return
	}
	byID := lo.KeyBy(r.Nodes, func(n *nomad.Node) string { return n.ID })
	for _, m := range nodeless {
		n := byID[m.Instance.Tags.Get(cloud.TagNode)]
		if n == nil {
			continue
		}
		r.SharedNodeID = reason.SharedNodeID.Note("%s joined as node %s, and %s has taken that node over; "+
			"build the image without the client's data_dir, and terminate its instances",
			m.ID(), n.ID, n.Attribute(nomad.AttrInstanceID))
		if m.Instance.Source == r.Template.Source {
			r.TemplateSharesID = true
		}
		for _, other := range r.Members {
			if other.Node == n || slices.Contains(nodeless, other) && other.Instance.Source == m.Instance.Source {
				other.Stray = r.SharedNodeID
			}
		}
	}
}
