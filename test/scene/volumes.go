package scene

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// setForVolumes has the verbs of a stateful pool. Each makes the pool one, with volumes of 10 GiB.
func (s *Scene) setForVolumes(verb string, args []string, w options) {
	s.Policy["aws_data_volume_size"] = cmp.Or(s.Policy["aws_data_volume_size"], "10")
	switch verb {
	case "member": // member a0,b1 KEY=VALUE..., where the ID ends in the ordinal
		for id := range strings.SplitSeq(args[0], ",") {
			s.addMember(id, w)
		}
	case "volume": // volume ID ordinal= zone= [on=ID] KEY=VALUE...
		s.addVolume(args[0], w)
	case "db": // db COUNT, after every member
		s.db().Count = s.number(args[0])
	case "volume-write": // volume-write ID create|attach|grow ago= [failed=CLASS]
		write := roster.VolumeWrite{At: s.ago(w["ago"])}
		if w.has("failed") {
			write.Err = &cloud.Error{Class: cloud.Class(w["failed"]), Code: "Code", Message: w["failed"]}
		}
		writes := map[string]roster.VolumeWrites{
			"create": {Create: write},
			"attach": {Attach: write},
			"grow":   {Grow: write},
		}
		s.Snapshot.VolumeWrites = map[string]roster.VolumeWrites{args[0]: writes[args[1]]}
	}
}

// addMember adds an instance with its volume, and with its allocation of the job db unless it is idle.
// The options are those of node and of volume, and db=KEY:KEY gives those of the allocation.
func (s *Scene) addMember(id string, w options) {
	ordinal := id[1:]
	w = lo.Assign(options{"ordinal": ordinal, "zone": id[:1], "on": id, "served": cmp.Or(w["version"], "2")}, w)
	s.addVolume("vol-"+ordinal, w)
	s.addInstance(id, w)
	instance := &s.Snapshot.Instances[len(s.Snapshot.Instances)-1]
	instance.Tags = instance.Tags.With(cloud.Tag{Key: cloud.TagVolume, Value: "vol-" + ordinal})
	if w.has("unjoined") {
		return
	}

	name := fmt.Sprintf("%s[%s]", roster.DataVolumeName, ordinal)
	node := lo.LastOrEmpty(s.Snapshot.Nodes)
	node.HostVolumes = append(
		node.HostVolumes,
		nomad.HostVolume{Name: name, Path: "/srv/data"},
		nomad.HostVolume{Name: "everyones", Path: "/srv/data/pg"},
	)
	if w.has("idle") {
		return
	}
	record := nomad.Protections{{Kind: nomad.ByStaticVolume, Volume: name, Job: groupOf("db").Job}}
	instance.Tags = instance.Tags.With(cloud.Tag{Key: cloud.TagProtectedBy, Value: record.Text()})
	count := s.db().Count
	s.addAlloc(id, append([]string{"db", "100", "writes=" + name}, strings.Split(w["db"], ":")...))
	lo.LastOrEmpty(s.Snapshot.Work.Allocs).Name = "db.g[" + ordinal + "]"
	s.db().Volumes = []nomad.VolumeRequest{{Source: roster.DataVolumeName, PerAlloc: true}}
	s.db().Count = max(count, s.number(ordinal)+1)
}

// db returns the task group that asks for the data volumes, and adds its job if need be.
func (s *Scene) db() *nomad.TaskGroup {
	id := groupOf("db")
	if s.Snapshot.Work.Jobs[id.Job] == nil {
		s.addJob(id.Job, nomad.Service, 100, options{})
		s.Snapshot.Work.Group(id).Volumes = []nomad.VolumeRequest{{Source: roster.DataVolumeName, PerAlloc: true}}
	}
	return s.Snapshot.Work.Group(id)
}

// addVolume adds one that the plugin has made and used, unless it is blank or brought in.
func (s *Scene) addVolume(id string, w options) {
	v := cloud.Volume{
		ID:      id,
		Zone:    w["zone"],
		Type:    "gp3",
		SizeGiB: s.number(cmp.Or(w["size"], "10")),
		State:   cloud.VolumeAvailable,
	}
	if w.has("on") {
		since := s.ago(cmp.Or(w["attached"], w["age"], "24h"))
		v.State = cloud.VolumeInUse
		v.Attachment = cloud.Attachment{
			Instance:         w["on"],
			Complete:         !w.has("hangs"),
			Since:            since,
			EndsWithInstance: w.has("ends"),
		}
	}
	tag := func(set bool, key, value string) {
		if set {
			v.Tags = append(v.Tags, cloud.Tag{Key: key, Value: value})
		}
	}
	made := !w.has("brought-in")
	tag(true, cloud.TagOrdinal, w["ordinal"])
	tag(made, cloud.TagLaunch, "launch")
	tag(made, cloud.TagCluster, cmp.Or(w["cluster"], "ours"))
	tag(
		made,
		cloud.TagAttachedTo,
		lo.Ternary(w.has("blank"), cloud.NeverAttached, cmp.Or(w["on"], w["meant-for"], "gone")),
	)
	tag(w["served"] != "", cloud.TagServed, "lt-1:"+w["served"])
	tag(w.has("failed"), cloud.TagFailed, "lt-1:"+w["failed"])
	s.Snapshot.Volumes = append(s.Snapshot.Volumes, v)
}
