package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/words"
)

// judgeHostVolumes lists the host volumes that keep nodes, each with the setting that would free those nodes.
func judgeHostVolumes(j *judge, steps []*plan.Step) {
	// Both maps are by the name of the volume.
	instances := map[string][]string{}
	jobs := map[string][]string{}
	for _, s := range steps {
		for _, protection := range s.Data() {
			if s.OnDataVolume(protection.Volume) {
				continue // No key frees a data volume. The plan reports this as a shared disk.
			}
			name := spec.WithoutIndex(protection.Volume)
			instances[name] = append(instances[name], s.ID())
			if protection.Job.Name != "" {
				jobs[name] = append(jobs[name], protection.Job.String())
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(instances)) {
		warnOfHostVolume(j, name, lo.Uniq(instances[name]), lo.Uniq(jobs[name]))
	}
	judgeDisposableVolumes(j, steps)
}

func warnOfHostVolume(j *judge, name string, instances, jobs []string) {
	volume := fmt.Sprintf("the host volume %q", name)
	disposable := append(slices.Clone(j.Spec.DisposableVolumes), name)
	if name == "" {
		volume = "a host volume whose name is not on record"
		disposable = []string{"*"}
	}
	if len(jobs) > 0 {
		volume += " of job " + words.List(jobs, ", ")
	}
	j.warn(topicPool, "%s keeps %s from scale-in, repair and replacement (%s); "+
		"if its contents may be lost, write node_disposable_volumes = %q",
		volume, words.Plural(len(instances), "node"), words.List(instances, ", "), strings.Join(disposable, ","))
}

// judgeDisposableVolumes finds misspelt names in node_disposable_volumes.
func judgeDisposableVolumes(j *judge, steps []*plan.Step) {
	var offered []string
	for _, s := range steps {
		if s.Node == nil || s.State == roster.Foreign {
			continue
		}
		for _, v := range s.Node.HostVolumes {
			offered = append(offered, v.Name, spec.WithoutIndex(v.Name))
		}
	}
	for _, name := range j.Spec.DisposableVolumes {
		similar, found := lo.Find(offered, func(other string) bool { return nearlyEqual(name, other) })
		if found && name != "*" && !slices.Contains(offered, name) {
			j.warn(topicPool, "node_disposable_volumes names %q, which no node offers; write %q if that is the one",
				name, similar)
		}
	}
}

// nearlyEqual reports whether one name may be a typo for the other.
func nearlyEqual(a, b string) bool {
	return levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil) <= 2
}
