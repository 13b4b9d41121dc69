package fit_test

import (
	"testing"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

func withHostVolume(p *pair) {
	p.db.group.Volumes = []nomad.VolumeRequest{{Source: "data"}}
	p.to.HostVolumes = []nomad.HostVolume{{Name: "data"}}
}

func TestHostVolumes(t *testing.T) {
	missing := lacks(fit.NoMatch, `writable host volume "data"`)
	testRules(t, withHostVolume, []ruleCase{
		{"present", asItIs, ""},
		{"absent", func(p *pair) {
			p.from.HostVolumes = p.to.HostVolumes
			p.to.HostVolumes = nil
		}, missing},
		{"read-only for a writer", func(p *pair) { p.to.HostVolumes[0].ReadOnly = true }, missing},
		{"read-only for a reader", func(p *pair) {
			p.to.HostVolumes[0].ReadOnly = true
			p.db.group.Volumes[0].ReadOnly = true
		}, ""},
		{"its own per_alloc", func(p *pair) {
			p.db.group.Volumes[0].PerAlloc = true
			p.to.HostVolumes[0].Name = "data[0]"
		}, ""},
		{"another's per_alloc", func(p *pair) {
			p.db.group.Volumes[0].PerAlloc = true
			p.to.HostVolumes[0].Name = "data[1]"
		}, lacks(fit.NoMatch, `writable host volume "data[0]"`)},
	})
}

func TestDynamicHostVolumes(t *testing.T) {
	missing := lacks(fit.NoMatch, `writable host volume "data"`)
	testRules(t, func(p *pair) {
		withHostVolume(p)
		mode := nomad.VolumeMode{Access: "single-node-single-writer", Attachment: "file-system"}
		p.db.group.Volumes[0].Mode = mode
		p.to.HostVolumes[0].ID = "v1"
		p.work.DynamicVolumes = []*nomad.DynamicVolume{{
			Namespace: "default",
			ID:        "v1",
			Ready:     true,
			Modes:     []nomad.VolumeMode{mode},
		}}
	}, []ruleCase{
		{"ready", asItIs, ""},
		{"pending", func(p *pair) { p.work.DynamicVolumes[0].Ready = false }, missing},
		{"other namespace", func(p *pair) { p.work.DynamicVolumes[0].Namespace = "other" }, missing},
		{"other mode", func(p *pair) { p.db.group.Volumes[0].Mode.Attachment = "block-device" }, missing},
		{"has its writer", func(p *pair) {
			p.run(p.db, "to")
		}, lacks(fit.NoRoom, `host volume "data" free of other writers`)},
		{"sticky", func(p *pair) {
			p.db.group.Volumes[0].Sticky = true
		}, `no-match: db is bound to its node by sticky volume "data"`},
		{"unreadable", func(p *pair) { p.work.DynamicVolumes = nil },
			lacks(fit.Unjudged, `a dynamic host volume "data" that the token can read (host-volume-read)`)},
	})
}

func withCSIVolume(p *pair) {
	p.db.group.Volumes = []nomad.VolumeRequest{{CSI: true, Source: "data"}}
	p.to.CSIPlugins = []nomad.CSIPlugin{{
		ID:         "ebs",
		Healthy:    true,
		MaxVolumes: 1,
		Topology:   nomad.Topology{"zone": "a"},
	}}
	p.work.CSIVolumes = []*nomad.CSIVolume{{
		Namespace: "default", ID: "data", Plugin: "ebs", Schedulable: true,
		AccessMode: "single-node-writer", Writers: []string{p.alloc.ID}, Topologies: []nomad.Topology{{"zone": "a"}},
	}}
}

func TestCSIVolumes(t *testing.T) {
	outOfReach := lacks(fit.NoMatch, `a healthy CSI plugin "ebs" in reach of CSI volume "data" ([["zone":"a"]])`)
	wider := func(version string) func(*pair) {
		return func(p *pair) {
			p.to.CSIPlugins[0].Topology["os"] = "linux"
			p.to.Attributes["nomad.version"] = version
		}
	}
	testRules(t, withCSIVolume, []ruleCase{
		{"in reach", asItIs, ""},
		{"other zone", func(p *pair) { p.to.CSIPlugins[0].Topology["zone"] = "b" }, outOfReach},
		{"more segments", wider("1.9.4"), ""},
		{"more segments, on an old Nomad", wider("1.9.3"), outOfReach},
		{"unhealthy plugin", func(p *pair) {
			p.to.CSIPlugins[0].Healthy = false
		}, lacks(fit.NoMatch, `a healthy CSI plugin "ebs"`)},
		{"not found", func(p *pair) {
			p.work.CSIVolumes = nil
		}, `unjudged: db needs CSI volume "data", which was not found`},
		{"unschedulable", func(p *pair) {
			p.work.CSIVolumes[0].Schedulable = false
		}, `no-match: db needs CSI volume "data", which is not schedulable`},
		{"another job writes", func(p *pair) { p.work.CSIVolumes[0].Writers = []string{p.neighbour(1).ID} },
			`no-match: db needs to write to CSI volume "data", which other work holds as "single-node-writer"`},
		{"at the limit of volumes", func(p *pair) {
			other := p.job("other", 1)
			other.group.Volumes = []nomad.VolumeRequest{{CSI: true, Source: "logs", PerAlloc: true}}
			p.run(other, "to")
			p.work.CSIVolumes = append(p.work.CSIVolumes, &nomad.CSIVolume{
				Namespace: "default",
				ID:        "logs[0]",
				Plugin:    "ebs",
			})
		}, lacks(fit.NoRoom, `a healthy CSI plugin "ebs" that is below its limit of volumes`)},
	})
}
