package pool

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/report"
)

// quietSpell is how long a condition has to be absent to be worth logging again.
const quietSpell = 15 * time.Minute

// journal logs a line for each thing done, and for each condition when it begins.
// Text from users goes in fields, which the logger quotes, never in the message.
type journal struct {
	hclog.Logger

	mu    sync.Mutex
	said  map[string]time.Time
	swept time.Time
	// outage is when the pool's last failure to see was logged; zero if it can see.
	outage time.Time
	// rehearsed are the last dry-run plans, of Scale and of upkeep.
	rehearsed map[bool][]string
}

// once logs a message unless it was due under the same key a short while ago.
func (j *journal) once(log func(string, ...any), key, message string, fields ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	if now.Sub(j.swept) > quietSpell {
		maps.DeleteFunc(j.said, func(_ string, at time.Time) bool { return now.Sub(at) > quietSpell })
		j.swept = now
	}
	if j.said == nil {
		j.said = map[string]time.Time{}
	}
	if key = message + key; now.Sub(j.said[key]) > quietSpell {
		log(message, fields...)
	}
	j.said[key] = now
}

// blind logs an outage as it begins, and now and then as its cause may change.
func (j *journal) blind(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.outage) > time.Minute {
		j.outage = time.Now()
		j.Warn("cannot read the pool, so it is not ready", "error", err)
	}
}

func (j *journal) sighted() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.outage.IsZero() {
		j.outage = time.Time{}
		j.Info("the pool can be read again")
	}
}

// standing logs what is wrong with the pool as a whole.
func (j *journal) standing(p *plan.Plan) {
	if p.NotReady.Reason == plan.WrongCluster {
		j.once(j.Error, "", "this is the wrong Nomad cluster, so nothing is done", "reason", p.NotReady.Reason, "detail", p.NotReady.Detail)
	}
	for _, warning := range p.Warnings {
		j.once(j.Warn, warning.Text(), "the pool needs attention", "reason", warning.Reason, "detail", warning.Detail)
	}
}

// kept logs the members that a plan holds back.
func (j *journal) kept(p *plan.Plan) {
	j.standing(p)
	for _, m := range p.Members {
		key := m.Instance.ID + string(m.Reason)
		switch {
		case m.Action == plan.Wait:
			j.once(j.Info, key, "removal is waiting", describe(m)...)
		case m.PassedOver && m.Reason == plan.SurgeLimit:
			j.once(j.Debug, key, "replacement is queued", describe(m)...)
		case m.PassedOver:
			j.once(j.Info, key, "keeping instance", describe(m)...)
		}
	}
}

func (j *journal) heldBack(p *plan.Plan) {
	key := []string{string(p.Shortfall.Reason)}
	for _, m := range p.Members {
		if m.PassedOver {
			key = append(key, m.Instance.ID, string(m.Reason))
		}
	}
	j.once(j.Info, strings.Join(key, " "), "scale-in is held back",
		"count", p.Count, "asked", p.Goal.Count, "after", p.After, "reason", p.Shortfall.Reason, "detail", p.Shortfall.Detail)
}

func describe(m *plan.Member) []any {
	fields := []any{"instance", m.Instance.ID, "zone", m.Instance.Zone}
	if m.Node != nil {
		fields = append(fields, "node", m.Node.ID)
	}
	return append(fields, "reason", m.Reason, "detail", m.Detail)
}

var stepMessages = map[plan.Action]string{
	plan.Drain:     "draining node",
	plan.Redrain:   "sent the drain again",
	plan.Restore:   "returned node to service",
	plan.Terminate: "terminated instance",
	plan.Purge:     "purged node",
}

func (j *journal) step(m *plan.Member, err error) {
	switch {
	case errors.Is(err, errChanged):
		j.Debug("left a node that has just changed", append(describe(m), "action", m.Action)...)
	case err != nil:
		j.once(j.Warn, m.Instance.ID+string(m.Action), "a step failed", append(describe(m), "action", m.Action, "error", err)...)
	default:
		j.Info(stepMessages[m.Action], describe(m)...)
	}
}

func (j *journal) launched(l *plan.Launch, got answer) {
	fields := []any{"zone", l.Zone, "subnet", l.Subnet, "market", l.Market, "version", l.Source.Version, "asked", l.Count, "reason", l.Reason, "detail", l.Detail}
	if l.Replaces != nil {
		fields = append(fields, "replaces", l.Replaces.Instance.ID, "canary", l.Canary)
	}
	if len(got.instances) > 0 {
		j.Info("launched instances", append(fields, "instances", strings.Join(got.ids(), ","))...)
	}
	if got.unknown != nil {
		j.Warn("a launch's outcome is unknown, so it is counted and asked about again", append(fields, "error", got.unknown)...)
	}
}

// tagged leaves values out: those of aws_tags are the operator's own.
func (j *journal) tagged(instances []string, tags cloud.Tags) {
	log, keys := j.Debug, make([]string, len(tags))
	for i, tag := range tags {
		if keys[i] = tag.Key; tag.Key != cloud.TagNode {
			log = j.Info
		}
	}
	log("tagged instances", "instances", strings.Join(instances, ","), "keys", strings.Join(keys, ","))
}

// dryRun logs a plan if it differs from the last of its kind.
func (j *journal) dryRun(p *plan.Plan) {
	lines := report.Lines(p)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.rehearsed == nil {
		j.rehearsed = map[bool][]string{}
	}
	if slices.Equal(lines, j.rehearsed[p.Goal.Scale]) {
		return
	}
	j.rehearsed[p.Goal.Scale] = lines
	for _, line := range lines {
		j.Info("dry run", "plan", line)
	}
}
