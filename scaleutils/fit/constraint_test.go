package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

type constraintCase struct {
	left, operator, right string
	holds                 bool
}

func TestConstraints(t *testing.T) {
	for _, c := range []constraintCase{
		{"${node.unique.id}", "=", "to", true},
		{"${node.unique.name}", "==", "to-name", true},
		{"${node.unique.name}", "==", "from-name", false},
		{"dc1", "is", "${node.datacenter}", true},
		{"${node.class}", "=", "", true},
		{"${node.pool}", "=", "default", true},
		{"${meta.ten}", "=", "10.0", false},
		{"${meta.absent}", "=", "", false},
		{"${node.region}", "is_set", "", false},
		{"x${meta.ten}", "=", "x10", false},
		{"${meta.ten}", "!=", "10", false},
		{"${meta.absent}", "not", "x", true},
		{"${meta.absent}", "!=", "", false},
		{"${meta.ten}", ">", "9", true},
		{"${meta.ten}", ">=", "10", true},
		{"${meta.ten}", "<=", "9.5", false},
		{"${meta.ten}", "<", "9x", true},
		{"${meta.absent}", "<", "9", false},
		{"${meta.ten}", "is_set", "", true},
		{"${meta.ten}", "is_not_set", "", false},
		{"${attr.absent}", "is_not_set", "", true},
		{"${meta.list}", "regexp", "b.*c", true},
		{"${meta.list}", "regexp", "^b", false},
		{"${meta.list}", "regexp", "(", false},
		{"${meta.absent}", "regexp", ".*", false},
		{"${attr.release}", "version", "~> 1.2, < 2", true},
		{"${attr.release}", "version", "> 1.2.3", false},
		{"${attr.beta}", "version", ">= 1.0", false},
		{"${attr.release}", "version", "newest", false},
		{"${attr.beta}", "semver", ">= 1.0.0, < 1.3.0", true},
		{"${attr.beta}", "semver", ">= 1.3.0", false},
		{"${attr.release}", "semver", "1.2.3", true},
		{"${attr.release}", "semver", "~> 1.2.0", false},
		{"${meta.list}", "semver", ">= 0.0.0", false},
		{"${meta.list}", "set_contains", "c, a", true},
		{"${meta.list}", "set_contains_all", "a,d", false},
		{"${meta.list}", "set_contains_any", "d,b", true},
		{"${meta.list}", "set_contains_any", "d,e", false},
	} {
		p := newPair()
		p.to.Meta = map[string]string{"ten": "10", "list": "a, b,c"}
		p.to.Attributes = map[string]string{"release": "1.2.3", "beta": "1.3.0-beta1"}
		p.db.constrain(c.left, c.operator, c.right)
		assert.Equal(t, c.holds, p.verdict() == "", "%+v", c)
	}
}

func TestConstraintEvidence(t *testing.T) {
	testRules(t, asItIs, []ruleCase{
		{"of the job", func(p *pair) {
			p.db.Constraints = []nomad.Constraint{{Left: "${meta.a}", Operator: "=", Right: "b"}}
		}, lacks(fit.NoMatch, `"${meta.a}" = "b"`)},
		{"unknown operator", func(p *pair) {
			p.db.constrain("a", "like", "a")
		}, `unjudged: db has a constraint with the unknown operator "like"`},
		{"users' text stays on one line", func(p *pair) {
			p.db.Groups = append(p.db.Groups, &nomad.TaskGroup{})
			p.db.group.Name = "a\nb"
			p.alloc.Group.Name = "a\nb"
			p.db.constrain("\x1b", "=", "\n")
		}, `no-match: "db.a\nb" needs "\x1b" = "\n", which no other suitable node has`},
	})
}

func withGPUs(p *pair) {
	p.db.task.Devices = []nomad.DeviceRequest{{Name: "gpu", Count: 2}}
	p.to.Devices = []nomad.DeviceGroup{{
		Vendor: "nvidia", Type: "gpu", Name: "t4", Healthy: []string{"g0", "g1", "g2"},
		Attributes: map[string]string{"memory": "16 GiB", "clock": "1500MHz", "lanes": "16", "driver": "535.1.2"},
	}}
}

func TestDevices(t *testing.T) {
	named := func(name string) func(*pair) { return func(p *pair) { p.db.task.Devices[0].Name = name } }
	busy := lacks(fit.NoRoom, `2 of device "gpu" free`)
	testRules(t, withGPUs, []ruleCase{
		{"by type", asItIs, ""},
		{"by vendor", named("nvidia/gpu"), ""},
		{"by model", named("nvidia/gpu/t4"), ""},
		{"other model", named("nvidia/gpu/a10"), lacks(fit.NoMatch, `2 of device "nvidia/gpu/a10"`)},
		{"in use", func(p *pair) { p.neighbour(1).Devices = []string{"g0", "g2"} }, busy},
		{"used by the first to move", func(p *pair) { p.run(p.db, "from") }, busy},
		{"split over two groups", func(p *pair) {
			p.to.Devices = []nomad.DeviceGroup{
				{Type: "gpu", Healthy: []string{"a"}},
				{Type: "gpu", Healthy: []string{"b"}},
			}
		}, lacks(fit.NoMatch, `2 of device "gpu"`)},
	})
}

func TestDeviceConstraints(t *testing.T) {
	for _, c := range []constraintCase{
		{"${device.model}", "=", "t4", true},
		{"${device.vendor}", "!=", "nvidia", false},
		{"${device.type}", "regexp", "^g", true},
		{"${device.ids}", "set_contains", "g1", true},
		{"${device.attr.memory}", "=", "16384 MiB", true},
		{"${device.attr.memory}", ">", "17 GB", true},
		{"${device.attr.memory}", ">", "17GiB", false},
		{"${device.attr.memory}", ">", "1", false},
		{"${device.attr.memory}", ">", "1 MHz", false},
		{"${device.attr.clock}", ">=", "1.5 GHz", true},
		{"${device.attr.lanes}", ">", "8", true},
		{"${device.attr.driver}", "version", ">= 500", true},
		{"${device.attr.absent}", "!=", "1", true},
		{"${device.attr.absent}", "<", "1", false},
	} {
		p := newPair()
		withGPUs(p)
		p.db.task.Devices[0].Constraints = []nomad.Constraint{{Left: c.left, Operator: c.operator, Right: c.right}}
		assert.Equal(t, c.holds, p.verdict() == "", "%+v", c)
	}
}
