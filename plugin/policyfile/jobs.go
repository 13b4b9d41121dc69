package policyfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// LoadJobs reads the enabled policies in Nomad jobs, in the namespaces that the agent watches.
// Like the agent, it skips a policy that it cannot read.
func (a *Agent) LoadJobs(ctx context.Context) (policies []spec.Policy, err error) {
	client, err := api.NewClient(a.nomad)
	if err != nil {
		return nil, err
	}
	stubs, _, err := client.Scaling().ListPolicies((&api.QueryOptions{}).WithContext(ctx))
	if err != nil {
		return nil, err
	}
	for _, stub := range stubs {
		namespace := stub.Target[sdk.TargetConfigKeyNamespace]
		// With one namespace or none, the client's own namespace has already filtered the list.
		watched := len(a.namespaces) <= 1 || slices.Contains(a.namespaces, namespace)
		if !stub.Enabled || !watched {
			continue
		}
		job := "the Nomad job " + namespace + "/" + stub.Target[sdk.TargetConfigKeyJob]
		options := &api.QueryOptions{Namespace: namespace}
		stored, _, readErr := client.Scaling().GetPolicy(stub.ID, options.WithContext(ctx))
		if readErr == nil {
			block := fromJob(stored)
			policies = append(policies, newPolicy(job, block, durationFlaws(block.Doc)))
		} else if !nomad.NotFound(readErr) {
			err = errors.Join(err, fmt.Errorf("%s: %w", job, readErr))
		}
	}
	return policies, err
}

// body is a block's content as Nomad stores it. Each nested block is a list of maps.
type body map[string]any

func (b body) text(key string) string { return b.texts()[key] }

func (b body) texts() map[string]string {
	return lo.MapValues(b, func(value any, _ string) string { return fmt.Sprint(value) })
}

func (b body) blocks(key string) []body {
	list, _ := b[key].([]any)
	return lo.FilterMap(list, func(item any, _ int) (body, bool) {
		content, ok := item.(map[string]any)
		return content, ok
	})
}

// labelled visits the blocks of a kind that have a label.
func (b body) labelled(key string, visit func(label string, content body)) {
	for _, outer := range b.blocks(key) {
		for _, label := range slices.Sorted(maps.Keys(outer)) {
			visit(label, lo.FirstOrEmpty(outer.blocks(label)))
		}
	}
}

func (b body) schedule() *sdk.ScalingPolicySchedule {
	if s, found := lo.First(b.blocks("schedule")); found {
		return &sdk.ScalingPolicySchedule{Start: s.text("start"), End: s.text("end"), Duration: s.text("duration")}
	}
	return nil
}

// fromJob returns a stored policy as if it had been in a file.
func fromJob(stored *api.ScalingPolicy) *sdk.FileDecodeScalingPolicy {
	content := body(stored.Policy)
	doc := &sdk.FileDecodePolicyDoc{
		CooldownHCL:           content.text("cooldown"),
		CooldownOnScaleUpHCL:  content.text("cooldown_on_scale_up"),
		EvaluationIntervalHCL: content.text("evaluation_interval"),
		OnCheckError:          content.text("on_check_error"),
		Schedule:              content.schedule(),
	}
	content.labelled("target", func(label string, target body) {
		doc.Target = &sdk.ScalingPolicyTarget{Name: label, Config: lo.Assign(stored.Target, target.texts())}
	})
	content.labelled("check", func(label string, check body) {
		doc.Checks = append(doc.Checks, checkFromJob(label, check))
	})
	return &sdk.FileDecodeScalingPolicy{
		Name:    stored.Target[sdk.TargetConfigKeyTaskGroup],
		Enabled: true,
		Type:    stored.Type,
		Min:     lo.FromPtr(stored.Min),
		Max:     lo.FromPtr(stored.Max),
		Doc:     doc,
	}
}

func checkFromJob(name string, content body) *sdk.FileDecodePolicyCheckDoc {
	check := &sdk.FileDecodePolicyCheckDoc{
		Name:                 name,
		Source:               content.text("source"),
		Query:                content.text("query"),
		OnError:              content.text("on_error"),
		Schedule:             content.schedule(),
		QueryWindowHCL:       content.text("query_window"),
		QueryWindowOffsetHCL: content.text("query_window_offset"),
	}
	content.labelled("strategy", func(label string, strategy body) {
		check.Strategy = &sdk.ScalingPolicyStrategy{Name: label, Config: strategy.texts()}
	})
	return check
}
