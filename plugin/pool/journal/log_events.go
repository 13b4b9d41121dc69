package journal

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

// event logs what an operator should know of an event.
func (l *Log) event(event memory.Event) {
	switch e := event.(type) {
	case memory.StepEnded:
		l.stepEnded(e)
	case memory.LaunchAnswered:
		l.launchAnswered(e)
	case memory.Resized:
		l.resized(e)
	case memory.TargetsWritten:
		l.targetsWritten(e)
	case memory.TaggingEnded:
		l.taggingEnded(e)
	case memory.Tagged:
		l.warnIfFailed(e.VolumesErr, "cannot tag volumes")
		l.warnIfFailed(e.Err, "cannot tag instances")
	case memory.RemovalRecorded:
		// The failure of a record that is not optional fails its step, and is logged with the step.
		if e.Optional {
			l.warnIfFailed(e.Err, "cannot tag instances")
		}
	case memory.StoodBy:
		l.stoodBy(e)
	case memory.HeartbeatSent:
		l.heartbeatSent(e)
	case memory.VolumeWritten:
		l.volumeWritten(e)
	case memory.RecordedInMeta:
		l.warnIfFailed(e.Err, "cannot record what keeps a node in its meta", "node", e.Node)
	}
}

// warnIfFailed logs a warning once for each error code. It does nothing if err is nil.
func (l *Log) warnIfFailed(err error, message string, fields ...any) {
	if err != nil {
		l.WarnOnce(cloud.AsError(err).Code, message, append(fields, "error", err)...)
	}
}

func (l *Log) stoodBy(e memory.StoodBy) {
	fields := describe(e.Step.Subject, e.Step.Note)
	switch {
	case e.Err != nil:
		l.warnIfFailed(e.Err, "cannot "+e.String(), fields...)
	case e.Enter:
		l.action(hclog.Info, "put member on standby", fields...)
	default:
		l.action(hclog.Info, "returned member from standby", fields...)
	}
}

func (l *Log) heartbeatSent(e memory.HeartbeatSent) {
	// Busy means only that the hook is not active for the member.
	if e.Err == nil || cloud.AsError(e.Err).Class == cloud.Busy {
		return
	}
	fields := describe(e.Step.Subject, e.Step.Note)
	l.warnIfFailed(e.Err, "cannot extend the lifecycle hook, so a drain must end within its timeout", fields...)
}

// describe returns the log fields that name an instance and give a reason.
func describe(subject op.Subject, why reason.Note) []any {
	fields := []any{"name", subject.Name, "instance", subject.Instance, "zone", subject.Zone}
	if subject.Node != "" {
		fields = append(fields, "node", subject.Node)
	}
	return append(fields, "reason", why.Reason, "detail", why.Detail)
}

var stepMessages = map[removal.Action]string{
	removal.Deregister: "cordoned node, to take it out of its target groups",
	removal.Cordon:     "cordoned node",
	removal.Drain:      "draining node",
	removal.Redrain:    "sent the drain again",
	removal.Restore:    "returned node to service",
	removal.Terminate:  "terminated instance",
	removal.Release:    "released instance, which runs on outside the pool",
	removal.Purge:      "purged node",
}

func (l *Log) stepEnded(e memory.StepEnded) {
	step := e.Step
	fields := describe(step.Subject, step.Note)
	switch {
	case errors.Is(e.Err, op.ErrChanged):
		l.Debug("left a node that has just changed", append(fields, "action", step.Action)...)
	case e.Err != nil:
		fields = append(fields, "action", step.Action, "error", e.Err)
		l.WarnOnce(step.Instance+step.Action, "a step failed", fields...)
	default:
		l.action(hclog.Info, stepMessages[removal.Action(step.Action)], fields...)
	}
}

func (l *Log) launchAnswered(e memory.LaunchAnswered) {
	answer := e.Answer
	launch := op.All[op.Launch](e.Step.Ops)[0]
	for _, r := range answer.RefusalsToRemember() {
		if r.Cause.Class == cloud.Throttle {
			l.WarnOnce("", "EC2 limits the rate of launches", "error", r.Text())
		} else {
			l.action(hclog.Warn, "EC2 refused a launch", "class", r.Cause.Class, "refusal", r.Text())
		}
	}

	if answer.Taken() {
		l.action(hclog.Info, "another copy of the plugin has sent this launch", "launch", launch.ID)
		return
	}

	ids := lo.Map(answer.Instances, func(i cloud.Instance, _ int) string { return i.ID })
	if answer.Repeat {
		if answer.Doubt() == nil {
			l.action(hclog.Info, "a launch whose outcome was unknown is settled",
				"launch", launch.ID, "asked", launch.Count, "instances", ids)
		}
		return
	}

	fields := []any{
		"zone", launch.Zone,
		"subnet", launch.Subnet,
		"market", launch.Market,
		"type", typesOf(answer),
		"version", launch.Source.Version,
		"asked", launch.Count,
		"reason", e.Step.Reason,
		"detail", e.Step.Detail,
	}
	old := launch.Replaces
	if old.Instance != "" {
		fields = append(fields, "replaces", old.Instance, "name", old.Name, "canary", launch.Canary)
	}
	if len(ids) > 0 {
		l.action(hclog.Info, "launched instances", append(fields, "instances", strings.Join(ids, ","))...)
	}
	if doubt := answer.Doubt(); doubt != nil {
		fields = append(fields, "error", doubt)
		l.action(hclog.Warn, "a launch's outcome is unknown, so it is counted and asked about again", fields...)
	}
}

// typesOf names the types that were launched, or else those that were asked for.
func typesOf(answer roster.LaunchAnswer) string {
	launched := lo.UniqMap(answer.Instances, func(i cloud.Instance, _ int) string { return i.Type })
	types := lo.Compact(launched)
	if len(types) == 0 {
		types = answer.Launch.Types
	}
	return words.List(types, ",")
}

func (l *Log) volumeWritten(e memory.VolumeWritten) {
	why := e.Step.Note
	if grow, grows := e.Op.(op.GrowVolume); grows {
		why = reason.VolumeSize.Note("aws_data_volume_size is %d", grow.SizeGiB)
	}
	fields := describe(e.Step.Subject, why)
	if e.Err != nil {
		if cloud.AsError(e.Err).Class != cloud.Busy {
			l.warnIfFailed(e.Err, "cannot "+e.Op.String(), fields...)
		}
		return
	}
	switch o := e.Op.(type) {
	case op.CreateVolume:
		l.action(hclog.Info, "asked for a data volume", append(fields, "type", o.Type, "size_gib", o.SizeGiB)...)
	case op.Attach:
		l.action(hclog.Info, "attached data volume", append(fields, "volume", o.Volume)...)
	case op.GrowVolume:
		l.action(hclog.Info, "growing data volume", append(fields, "volume", o.Volume, "size_gib", o.SizeGiB)...)
	}
}

func (l *Log) resized(e memory.Resized) {
	fields := []any{"from", e.From, "to", e.To, "reason", e.Step.Reason, "detail", e.Step.Detail}
	if e.Err == nil {
		l.action(hclog.Info, "raised the desired capacity", fields...)
	}
	l.warnIfFailed(e.Err, "cannot raise the desired capacity", fields...)
}

func (l *Log) targetsWritten(e memory.TargetsWritten) {
	done := lo.Reject(e.Instances, func(s op.Subject, _ int) bool {
		return slices.ContainsFunc(e.Failures, func(f cloud.Failure) bool { return f.Instance == s.Instance })
	})
	if len(done) == 0 {
		return
	}
	names, ids := namesAndIDs(done)
	l.action(hclog.Info, lo.Ternary(e.Register, "registered instances", "deregistered instances"),
		"target_group", cloud.TargetGroupName(e.TargetGroup),
		"names", strings.Join(names, ","),
		"instances", strings.Join(ids, ","))
}

// taggingEnded logs the tags' keys and not their values, since the values of aws_tags are the operator's own.
func (l *Log) taggingEnded(e memory.TaggingEnded) {
	var subjects []op.Subject
	var keys []string
	for _, call := range e.Calls {
		subjects = append(subjects, call.Instances...)
		keys = append(keys, lo.Map(call.Tags, func(t cloud.Tag, _ int) string { return t.Key })...)
	}
	if len(subjects) == 0 {
		return
	}
	names, ids := namesAndIDs(lo.Uniq(subjects))
	keys = lo.Uniq(keys)
	level := hclog.Info
	if slices.Equal(keys, []string{cloud.TagNode}) {
		level = hclog.Debug // Every instance gets this tag when it joins.
	}
	l.condition(level, "tagged instances",
		"count", len(ids),
		"names", words.List(names, ","),
		"instances", words.List(ids, ","),
		"keys", strings.Join(keys, ","))
}

func namesAndIDs(subjects []op.Subject) (names, ids []string) {
	return lo.UnzipBy2(subjects, func(s op.Subject) (string, string) { return s.Name, s.Instance })
}
