package pool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/report"
	"aws-ec2/words"
)

// repeatAfter is how long a condition has to be absent to be worth logging again.
const repeatAfter = 15 * time.Minute

// poolLog logs a line for each thing done, and for each condition when it begins.
// Text from users goes in fields, which the logger quotes, never in the message.
type poolLog struct {
	hclog.Logger

	mu     sync.Mutex
	logged map[string]time.Time
	swept  time.Time
	// outage is when a failure to read the pool was last logged; zero if it can be read.
	outage time.Time
	// dryRuns are the last dry-run plans, of Scale and of upkeep.
	dryRuns map[bool][]string
}

// once logs a message unless it was due under the same key a short while ago.
func (l *poolLog) once(log func(string, ...any), key, message string, fields ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > repeatAfter {
		maps.DeleteFunc(l.logged, func(_ string, at time.Time) bool { return now.Sub(at) > repeatAfter })
		l.swept = now
	}
	if l.logged == nil {
		l.logged = map[string]time.Time{}
	}
	if key = message + key; now.Sub(l.logged[key]) > repeatAfter {
		log(message, fields...)
	}
	l.logged[key] = now
}

// outageBegan logs an outage as it begins, and now and then as its cause may change.
func (l *poolLog) outageBegan(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.outage) > time.Minute {
		l.outage = time.Now()
		l.Warn("cannot read the pool, so it is not ready", "error", err)
	}
}

func (l *poolLog) outageEnded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.outage.IsZero() {
		l.outage = time.Time{}
		l.Info("the pool can be read again")
	}
}

// warnings logs what is wrong with the pool as a whole.
func (l *poolLog) warnings(p *plan.Plan) {
	if p.NotReady.Reason == reason.WrongCluster {
		l.once(l.Error, "", "this is the wrong Nomad cluster, so nothing is done", "reason", p.NotReady.Reason, "detail", p.NotReady.Detail)
	}
	for _, warning := range p.Warnings {
		l.once(l.Warn, warning.Text(), "the pool needs attention", "reason", warning.Reason, "detail", warning.Detail)
	}
}

// kept logs the members that a plan holds back.
func (l *poolLog) kept(p *plan.Plan) {
	l.warnings(p)
	for _, m := range p.Steps {
		key := m.Instance.ID + string(m.Reason)
		switch {
		case m.Reason == reason.WorkUnread:
			// Either the work is read next, or a warning says why it cannot be.
		case m.Action == removal.Wait:
			l.once(l.Info, key, "removal is waiting", describe(m)...)
		case m.PassedOver && m.Reason == reason.SurgeLimit:
			l.once(l.Debug, key, "replacement is queued", describe(m)...)
		case m.Blocked():
			l.once(l.Info, key, "keeping instance, which is due for replacement", append(describe(m), "due", m.Due.Reason)...)
		case m.PassedOver:
			l.once(l.Info, key, "keeping instance", describe(m)...)
		}
	}
}

// answered logs each new answer of the metric that would change the pool, and the work that no node is coming for.
func (l *poolLog) answered(p *plan.Plan, last *plan.Metric) {
	m := p.Metric
	if m.Why.Set() && !m.Unknown.Set() && (last == nil || last.Count != m.Count) {
		l.Info("the metric asks for another count", "count", p.Count, "needed", m.Count, "reason", m.Why.Reason, "detail", m.Why.Detail)
	}
	for _, w := range m.Waiting {
		if !w.Served() {
			l.once(l.Warn, fmt.Sprint(w.Group, w.Reason), "waiting work gets no node",
				"job", w.Group.Job.String(), "group", w.Group.Name, "allocations", w.Count, "reason", w.Reason, "detail", w.Detail)
		}
	}
}

func (l *poolLog) heldBack(what string, p *plan.Plan) {
	log, key := l.Info, []string{string(p.Shortfall.Reason)}
	if p.Goal.Count > p.Count {
		log = l.Warn
	}
	for _, m := range p.Steps {
		if m.PassedOver {
			key = append(key, m.Instance.ID, string(m.Reason))
		}
	}
	l.once(log, strings.Join(key, " "), what+" is held back",
		"count", p.Count, "asked", p.Goal.Count, "after", p.After, "reason", p.Shortfall.Reason, "detail", p.Shortfall.Detail)
}

func describe(m *plan.Step) []any {
	fields := []any{"name", m.Name(), "instance", m.Instance.ID, "zone", m.Instance.Zone}
	if m.Node != nil {
		fields = append(fields, "node", m.Node.ID)
	}
	return append(fields, "reason", m.Reason, "detail", m.Detail)
}

var stepMessages = map[removal.Action]string{
	removal.Deregister: "cordoned node, to take it out of its target groups",
	removal.Drain:      "draining node",
	removal.Redrain:    "sent the drain again",
	removal.Restore:    "returned node to service",
	removal.Terminate:  "terminated instance",
	removal.Purge:      "purged node",
}

func (l *poolLog) step(m *plan.Step, err error) {
	switch {
	case errors.Is(err, errChanged):
		l.Debug("left a node that has just changed", append(describe(m), "action", m.Action)...)
	case err != nil:
		l.once(l.Warn, m.Instance.ID+string(m.Action), "a step failed", append(describe(m), "action", m.Action, "error", err)...)
	default:
		l.Info(stepMessages[m.Action], describe(m)...)
	}
}

func (l *poolLog) launched(launch *plan.Launch, got launchResult) {
	fields := []any{
		"zone", launch.Zone, "subnet", launch.Subnet, "market", launch.Market, "version", launch.Source.Version,
		"asked", launch.Count, "reason", launch.Reason, "detail", launch.Detail,
	}
	if launch.Replaces != nil {
		fields = append(fields, "replaces", launch.Replaces.ID(), "name", launch.Replaces.Name(), "canary", launch.Canary)
	}
	if len(got.instances) > 0 {
		l.Info("launched instances", append(fields, "instances", strings.Join(got.ids(), ","))...)
	}
	if got.unknown != nil {
		l.Warn("a launch's outcome is unknown, so it is counted and asked about again", append(fields, "error", got.unknown)...)
	}
}

func (l *poolLog) resized(r *plan.Resize, why reason.Note, err error) {
	fields := []any{"from", r.From, "to", r.To, "reason", why.Reason, "detail", why.Detail}
	if err != nil {
		l.once(l.Warn, cloud.AsError(err).Code, "cannot raise the desired capacity", append(fields, "error", err)...)
	} else {
		l.Info("raised the desired capacity", fields...)
	}
}

// namesOf returns the names of instances, in their order.
func namesOf(p *plan.Plan, instances []string) []string {
	names := lo.SliceToMap(p.Steps, func(s *plan.Step) (string, string) { return s.ID(), cmp.Or(s.Tags.Get(cloud.TagName), s.Name()) })
	return lo.Map(instances, func(id string, _ int) string { return names[id] })
}

func (l *poolLog) targetsChanged(p *plan.Plan, arn string, instances []string, register bool) {
	l.Info(lo.Ternary(register, "registered instances", "deregistered instances"), "target_group", cloud.TargetGroupName(arn), "names", strings.Join(namesOf(p, instances), ","), "instances", strings.Join(instances, ","))
}

// tagged leaves values out: those of aws_tags are the operator's own.
func (l *poolLog) tagged(p *plan.Plan, batches []tagBatch) {
	instances := lo.Uniq(lo.FlatMap(batches, func(b tagBatch, _ int) []string { return b.instances }))
	keys := lo.Uniq(lo.FlatMap(batches, func(b tagBatch, _ int) []string {
		return lo.Map(b.tags, func(t cloud.Tag, _ int) string { return t.Key })
	}))
	if log := lo.Ternary(slices.Equal(keys, []string{cloud.TagNode}), l.Debug, l.Info); len(instances) > 0 {
		log("tagged instances", "count", len(instances), "names", words.List(namesOf(p, instances), ","), "instances", words.List(instances, ","), "keys", strings.Join(keys, ","))
	}
}

// dryRun logs a plan if it differs from the last of its kind.
func (l *poolLog) dryRun(p *plan.Plan) {
	lines := report.Lines(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dryRuns == nil {
		l.dryRuns = map[bool][]string{}
	}
	if slices.Equal(lines, l.dryRuns[p.Goal.Scale]) {
		return
	}
	l.dryRuns[p.Goal.Scale] = lines
	for _, line := range lines {
		l.Info("dry run", "plan", line)
	}
}
