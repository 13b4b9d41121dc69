package fit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// value is one side of a constraint. It is not set if the node lacks it.
type value struct {
	text string
	set  bool
}

func isLiteral(side string) bool { return !strings.HasPrefix(side, "${") }

// resolve returns what one side of a constraint means on the host. A node that does not exist yet needs
// values of its own for the unique properties. It gets its shape's value followed by its serial number,
// so that a pattern which matches the shape still matches.
func (h *host) resolve(side string) value {
	v := resolveOnNode(side, h.Node)
	if h.serial != "" && v.set && !isLiteral(side) && strings.Contains(side, ".unique.") {
		v.text += h.serial
	}
	return v
}

// resolveOnNode returns what one side of a constraint means on a node.
func resolveOnNode(side string, n *nomad.Node) value {
	switch side {
	case "${node.unique.id}":
		return value{n.ID, true}
	case "${node.unique.name}":
		return value{n.Name, true}
	case "${node.datacenter}":
		return value{n.Datacenter, true}
	case "${node.class}":
		return value{n.Class, true}
	case "${node.pool}":
		return value{n.Pool, true}
	}
	if isLiteral(side) {
		return value{side, true}
	}
	if strings.HasPrefix(side, "${meta.") {
		return lookUp(side, "${meta.", n.Meta)
	}
	own := lookUp(side, "${attr.", n.Attributes)
	if own.set {
		return own
	}
	return lookUp(side, "${attr.", n.SharedAttributes)
}

// lookUp reads a side such as "${meta.rack}" from a map. The value is not set if the side lacks the prefix.
func lookUp(side, prefix string, in map[string]string) value {
	key, ok := strings.CutPrefix(side, prefix)
	if !ok {
		return value{}
	}
	text, set := in[strings.TrimSuffix(key, "}")]
	return value{text, set}
}

// requireConstraints adds the constraints of a job or of a task group. For a job's constraints,
// the scope has no group name.
func (r *Room) requireConstraints(d *demand, constraints []nomad.Constraint, scope nomad.TaskGroupID) {
	for _, c := range constraints {
		switch c.Operator {
		case api.ConstraintDistinctHosts:
			d.requireDistinctHosts(c, scope)
		case api.ConstraintDistinctProperty:
			requireDistinctProperty(r, d, c, scope)
		default:
			r.requireConstraint(d, c)
		}
	}
}

func (r *ruleBuilder) requireConstraint(d *demand, c nomad.Constraint) {
	holds := r.catalog.operator(c.Operator, compareText)
	if holds == nil {
		d.markUnmovable(Unjudged, fmt.Sprintf("has a constraint with the unknown operator %q", c.Operator))
		return
	}
	reads := slices.DeleteFunc([]string{c.Left, c.Right}, isLiteral)
	rule := rule{
		kind:  NoMatch,
		needs: describe(c),
		reads: reads,
		admits: func(h *host) bool {
			if h.blank() && slices.ContainsFunc(reads, h.unknown) {
				return false
			}
			return holds(h.resolve(c.Left), h.resolve(c.Right))
		},
	}
	if isEquality(c.Operator) && !isLiteral(c.Left) && isLiteral(c.Right) {
		rule.among = func() []*host { return r.catalog.withValue(c.Left, c.Right) }
	}
	d.rules = append(d.rules, rule)
}

// describe returns a constraint as text. It does not quote the operator, so the operator must be a known one.
func describe(c nomad.Constraint) string {
	if c.Operator == api.ConstraintAttributeIsSet || c.Operator == api.ConstraintAttributeIsNotSet {
		return fmt.Sprintf("%q %s", c.Left, c.Operator)
	}
	return fmt.Sprintf("%q %s %q", c.Left, c.Operator, c.Right)
}
