package rig

import (
	_ "embed"
	"os"
)

// stockRole allows what the stock aws-asg target needs, and nothing of EC2.
//
//go:embed aws-asg-role.json
var stockRole []byte

// InGroups reports whether the tests are to run in group mode, where they can.
func InGroups() bool { return os.Getenv("GROUP_MODE") != "" }

// AllowAsStock has AWS allow only what the stock aws-asg target needs.
func (w *World) AllowAsStock() { w.EC2.EnforcePolicies(stockRole) }

// startGroup makes the pool an empty group, which must never choose a victim of its own.
func (w *World) startGroup() {
	w.EC2.AddGroup(PoolName, 0)
	w.AllowAsStock()
	w.t.Cleanup(func() {
		victims := w.EC2.Victims(PoolName)
		if len(victims) > 0 {
			w.t.Errorf("the desired capacity fell too far, and the group terminated %v", victims)
		}
	})
}
