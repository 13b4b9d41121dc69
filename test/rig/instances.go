package rig

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

// Fleets returns the CreateFleet calls that were not dry runs. If subnets are given, it returns only the calls
// that launch into those.
func (w *World) Fleets(subnets ...string) []fakeec2.Call {
	return slices.DeleteFunc(w.EC2.Calls("CreateFleet"), func(c fakeec2.Call) bool {
		subnet := c.Params.Get("LaunchTemplateConfigs.1.Overrides.1.SubnetId")
		return c.DryRun || len(subnets) > 0 && !slices.Contains(subnets, subnet)
	})
}

// Newest returns the instance that was launched last.
func (w *World) Newest() fakeec2.Instance {
	instances := w.EC2.Instances()
	return instances[len(instances)-1]
}

// Age makes every instance so far look older, which stands for time passing.
func (w *World) Age(by time.Duration) {
	for _, instance := range w.EC2.Instances() {
		w.EC2.Backdate(instance.ID, by)
	}
}

// IsLive reports whether an instance is neither terminated nor about to be.
func (w *World) IsLive(instanceID string) bool { return w.EC2.Instance(instanceID).Live() }

// Successors returns the instances that were launched to replace another, oldest first.
func (w *World) Successors() []fakeec2.Instance {
	return slices.DeleteFunc(w.EC2.Instances(), func(i fakeec2.Instance) bool {
		return i.Tags[cloud.TagReplaces] == ""
	})
}

// OldOf returns the node that an instance was launched to replace.
func (w *World) OldOf(successor fakeec2.Instance) *Client {
	return w.Client(successor.Tags[cloud.TagReplaces])
}

// NewVersion makes a new version the template's default.
func (w *World) NewVersion() {
	version := w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, version)
}

// Retire asks for the node's instance to be replaced, as an operator does.
func (w *World) Retire(node *Client) { w.EC2.Tag(node.InstanceID, cloud.TagRetire, "") }

// HoldSuccessors keeps new instances from joining, until Join is called for them.
func (w *World) HoldSuccessors() { w.HoldBack(func(fakeec2.Instance) bool { return true }) }

// Alive reports whether the client's instance is neither terminated nor about to be.
func (w *World) Alive(c *Client) bool { return w.IsLive(c.InstanceID) }

// Harmed names the allocations that lost their node while they ran.
func (w *World) Harmed() []string {
	w.t.Helper()
	w.EC2.Settle()
	w.WaitIdle()
	lost := func(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusLost }
	var names []string
	for _, a := range w.Allocs(lost) {
		names = append(names, a.Name)
	}
	return names
}
