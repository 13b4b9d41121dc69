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

// volumes lists the host volumes that keep nodes, each with the line that would free them.
func (j *judge) volumes(steps []*plan.Step) {
	keeps, jobs := map[string][]string{}, map[string][]string{}
	var offered []string
	for _, s := range steps {
		for _, p := range s.Data() {
			if s.OnDataVolume(p.Volume) {
				continue // No key frees that. It is reported as a shared disk.
			}
			name := spec.WithoutIndex(p.Volume)
			keeps[name] = append(keeps[name], s.ID())
			if p.Job.Name != "" {
				jobs[name] = append(jobs[name], p.Job.String())
			}
		}
		if s.Node != nil && s.State != roster.Foreign {
			for _, v := range s.Node.HostVolumes {
				offered = append(offered, v.Name, spec.WithoutIndex(v.Name))
			}
		}
	}

	for _, name := range slices.Sorted(maps.Keys(keeps)) {
		what, freeing := fmt.Sprintf("the host volume %q", name), append(slices.Clone(j.Spec.DisposableVolumes), name)
		if name == "" {
			what, freeing = "a host volume whose name is not on record", []string{"*"}
		}
		if writers := lo.Uniq(jobs[name]); len(writers) > 0 {
			what += " of job " + words.List(writers, ", ")
		}
		instances := lo.Uniq(keeps[name])
		j.warn(topicPool, "%s keeps %s from scale-in, repair and replacement (%s); if its contents may be lost, write node_disposable_volumes = %q",
			what, words.Plural(len(instances), "node"), words.List(instances, ", "), strings.Join(freeing, ","))
	}

	for _, name := range j.Spec.DisposableVolumes {
		near, found := lo.Find(offered, func(other string) bool { return nearlyEqual(name, other) })
		if found && name != "*" && !slices.Contains(offered, name) {
			j.warn(topicPool, "node_disposable_volumes names %q, which no node offers; write %q if that is the one", name, near)
		}
	}
}

// nearlyEqual reports whether one name may be a slip of the pen for the other.
func nearlyEqual(a, b string) bool {
	return levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil) <= 2
}
