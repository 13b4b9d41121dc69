package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// phase is where an instance is in its life, as the symbol that shows it.
type phase string

const (
	booting phase = "·"
	ready   phase = "■"
	leaving phase = "□"
	large   phase = "█"

	legend = "  " + booting + " booting   " + ready + " ready   " + large + " ready, large   " + leaving + " draining"
)

// stepLimit bounds each wait, for a machine that is slow or busy.
const stepLimit = 4 * time.Minute

type instance struct {
	fakeec2.Instance
	phase phase
}

// view is the cluster at one moment, read from EC2 and Nomad and not from the plugin.
type view struct {
	zones           []string
	instances       []instance
	running, wanted int
	// waiting counts the wanted allocations that have not started, whether or not they have a place.
	waiting int
	// untidy is set while an allocation starts or stops, an instance lacks its name, or a node outlives its instance.
	untidy bool
}

func (d *demo) look() view {
	v := view{zones: d.EC2.Zones(), wanted: d.wanted, waiting: d.wanted}
	for _, alloc := range d.Allocs() {
		if rig.Running(alloc) {
			v.running++
		}
		if rig.Wanted(alloc) && !pending(alloc) {
			v.waiting = max(v.waiting-1, 0)
		}
		v.untidy = v.untidy || rig.Running(alloc) != rig.Wanted(alloc)
	}
	phases := map[string]phase{}
	for _, node := range d.Nodes() {
		switch {
		case node.SchedulingEligibility != api.NodeSchedulingEligible:
			phases[node.Name] = leaving
			v.untidy = true
		case node.Status == api.NodeStatusReady:
			phases[node.Name] = ready
		}
	}
	for _, live := range d.EC2.Live() {
		v.instances = append(v.instances, instance{live, cmp.Or(phases[live.ID], booting)})
		v.untidy = v.untidy || live.Tags[cloud.TagName] == ""
	}
	return v
}

// record is look, and also keeps the view for the picture.
func (d *demo) record() view {
	v := d.look()
	d.history.add(time.Since(d.began), v)
	return v
}

func (v view) zone(name string) string {
	var symbols strings.Builder
	for _, i := range v.instances {
		if i.Zone == name {
			symbols.WriteString(string(lo.Ternary(i.phase == ready && isLarge(i.Type), large, i.phase)))
		}
	}
	return symbols.String()
}

// settledAt reports whether the job is whole, and each zone has just that many instances, all ready.
func (v view) settledAt(perZone int) bool {
	settled := strings.Repeat(string(ready), perZone)
	zonesSettled := lo.EveryBy(v.zones, func(name string) bool { return v.zone(name) == settled })
	return v.running == v.wanted && !v.untidy && zonesSettled
}

func (v view) pool() string {
	var line strings.Builder
	for _, name := range v.zones {
		fmt.Fprintf(&line, "%s %-5s ", name, v.zone(name))
	}
	return line.String()
}

func (d *demo) watchUntil(perZone int) {
	d.watch(func(v view) bool { return v.settledAt(perZone) })
}

// watch prints a line whenever the pool changes, and when the goal is reached.
func (d *demo) watch(goal func(view) bool) {
	var pool, line string
	rig.WaitUpTo(d.t, stepLimit, "the pool to settle", func() bool {
		v := d.record()
		reached := goal(v)
		now := fmt.Sprintf("%s %s %d/%d", v.pool(), d.name, v.running, v.wanted)
		if v.pool() != pool || (reached && now != line) {
			pool, line = v.pool(), now
			fmt.Printf("%5.0f s   %s\n", time.Since(d.began).Seconds(), line)
		}
		return reached
	})
}
