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

// setForVolumes has the verbs of a stateful pool. Each verb makes the pool stateful, with volumes of 10 GiB.
func (s *Scene) setForVolumes(verb string, args []string, opts options) {
	s.Policy["aws_data_volume_size"] = cmp.Or(s.Policy["aws_data_volume_size"], "10")
	switch verb {
	case "member": // member a0,b1 KEY=VALUE..., where the ID ends in the ordinal
		for id := range strings.SplitSeq(args[0], ",") {
			s.addMember(id, opts)
		}
	case "volume": // volume ID ordinal= zone= [on=ID] KEY=VALUE...
		s.addVolume(args[0], opts)
	case "db": // db COUNT, after every member
		s.db().Count = s.number(args[0])
	case "volume-write": // volume-write ID create|attach|grow ago= [failed=CLASS]
		write := roster.VolumeWrite{At: s.ago(opts["ago"])}
		if opts.has("failed") {
			write.Err = new(errorOf(opts["failed"]))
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
func (s *Scene) addMember(id string, opts options) {
	ordinal := id[1:]
	defaults := options{"ordinal": ordinal, "zone": id[:1], "on": id, "served": cmp.Or(opts["version"], "2")}
	opts = lo.Assign(defaults, opts)
	s.addVolume("vol-"+ordinal, opts)
	s.addInstance(id, opts)
	instance := &s.Snapshot.Instances[len(s.Snapshot.Instances)-1]
	instance.Tags = instance.Tags.With(cloud.Tag{Key: cloud.TagVolume, Value: "vol-" + ordinal})
	if opts.has("unjoined") {
		return
	}

	name := fmt.Sprintf("%s[%s]", roster.DataVolumeName, ordinal)
	node := lo.LastOrEmpty(s.Snapshot.Nodes)
	node.HostVolumes = append(
		node.HostVolumes,
		nomad.HostVolume{Name: name, Path: "/srv/data"},
		nomad.HostVolume{Name: "everyones", Path: "/srv/data/pg"},
	)
	if opts.has("idle") {
		return
	}
	record := nomad.Protections{{Kind: nomad.ByStaticVolume, Volume: name, Job: taskGroupOf("db").Job}}
	instance.Tags = instance.Tags.With(cloud.Tag{Key: cloud.TagProtectedBy, Value: record.Text()})
	count := s.db().Count
	s.addAlloc(id, append([]string{"db", "100", "writes=" + name}, strings.Split(opts["db"], ":")...))
	lo.LastOrEmpty(s.Snapshot.Work.Allocs).Name = "db.g[" + ordinal + "]"
	s.db().Volumes = []nomad.VolumeRequest{{Source: roster.DataVolumeName, PerAlloc: true}}
	s.db().Count = max(count, s.number(ordinal)+1)
}

// db returns the task group that asks for the data volumes, and adds its job if need be.
func (s *Scene) db() *nomad.TaskGroup {
	id := taskGroupOf("db")
	if s.Snapshot.Work.Jobs[id.Job] == nil {
		s.addJob(id.Job, nomad.Service, 100, options{})
		s.Snapshot.Work.Group(id).Volumes = []nomad.VolumeRequest{{Source: roster.DataVolumeName, PerAlloc: true}}
	}
	return s.Snapshot.Work.Group(id)
}

// addVolume adds a volume that the plugin has made and used, unless the options say blank or brought-in.
func (s *Scene) addVolume(id string, opts options) {
	v := cloud.Volume{
		ID:      id,
		Zone:    opts["zone"],
		Type:    "gp3",
		SizeGiB: s.number(cmp.Or(opts["size"], "10")),
		State:   cloud.VolumeAvailable,
	}
	if opts.has("on") {
		since := s.ago(cmp.Or(opts["attached"], opts["age"], "24h"))
		v.State = cloud.VolumeInUse
		v.Attachment = cloud.Attachment{
			Instance:         opts["on"],
			Complete:         !opts.has("hangs"),
			Since:            since,
			EndsWithInstance: opts.has("ends"),
		}
	}
	tag := func(set bool, key, value string) {
		if set {
			v.Tags = append(v.Tags, cloud.Tag{Key: key, Value: value})
		}
	}
	made := !opts.has("brought-in")
	tag(true, cloud.TagOrdinal, opts["ordinal"])
	tag(made, cloud.TagLaunch, "launch")
	tag(made, cloud.TagCluster, cmp.Or(opts["cluster"], "ours"))
	attachedTo := cmp.Or(opts["on"], opts["meant-for"], "gone")
	tag(made, cloud.TagAttachedTo, lo.Ternary(opts.has("blank"), cloud.NeverAttached, attachedTo))
	tag(opts["served"] != "", cloud.TagServed, "lt-1:"+opts["served"])
	tag(opts.has("failed"), cloud.TagFailed, "lt-1:"+opts["failed"])
	s.Snapshot.Volumes = append(s.Snapshot.Volumes, v)
}
