package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

const (
	// answerTimeout is how long a target has for a query of the metric. The agent sets no limit of its own.
	answerTimeout = 3500 * time.Millisecond
	// questionTimeout is how long a target has for an operator's question.
	questionTimeout = 100 * time.Second
)

var errRegionChanged = errors.New("the target has just been given another region")

// Answerer is all that a target offers on its socket. No method changes AWS, Nomad or the policy.
// Package rpc needs the types of the methods to be exported.
type Answerer struct{ target *Target }

// Served is a pool that a target has a policy for.
type Served struct {
	Pool, Region  string
	NomadAddress  string
	LastStatus    time.Time
	Group, DryRun bool
	// TakesQuestions is false in the reply of an earlier release, whose socket serves only the metric.
	TakesQuestions bool
}

func (s Served) key() poolKey { return poolKey{name: s.Pool, group: s.Group, dryRun: s.DryRun} }

// Pools lists the pools whose policy is still there.
func (a Answerer) Pools(_ struct{}, served *[]Served) (err error) {
	t := a.target
	defer t.survive(func(cause error) { err = cause })
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, p := range t.pools {
		at, live := p.LastStatus()
		if !live {
			continue
		}
		*served = append(*served, Served{
			Pool:           key.name,
			Region:         t.link.Load().EC2.Region(),
			NomadAddress:   t.blocks[key.group].Nomad.Address,
			LastStatus:     at,
			Group:          key.group,
			DryRun:         key.dryRun,
			TakesQuestions: true,
		})
	}
	return nil
}

// find returns a served pool, and the agent's target block as that pool takes it.
func (a Answerer) find(served Served) (*pool.Pool, spec.Connection, error) {
	t := a.target
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.pools[served.key()]
	if p == nil {
		return nil, spec.Connection{}, errRegionChanged
	}
	return p, t.blocks[served.Group].Connection, nil
}

// Needed gives the count that a pool's work needs.
func (a Answerer) Needed(of Served, count *int) (err error) {
	defer a.target.survive(func(cause error) { err = cause })
	p, _, err := a.find(of)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	*count, err = p.Needed(ctx)
	return err
}

// Overview gives a report.Pool as JSON. It reads nothing.
func (a Answerer) Overview(of Served, encoded *[]byte) (err error) {
	defer a.target.survive(func(cause error) { err = cause })
	p, _, err := a.find(of)
	if err != nil {
		return err
	}
	*encoded, err = json.Marshal(report.RunningPool(of.Pool, of.Region, p.State()))
	return err
}

// Request is a command's question, with the target block of its policy file.
type Request struct {
	Of       Served
	Question inquiry.Question
	Config   map[string]string
}

// Ask takes a Request and gives an inquiry.Reply.
// Both are JSON, as package rpc's own encoding turns a pointer to zero into nil.
func (a Answerer) Ask(encoded []byte, answer *[]byte) (err error) {
	defer a.target.survive(func(cause error) { err = cause })
	var request Request
	if err := json.Unmarshal(encoded, &request); err != nil {
		return err
	}
	reply, err := a.reply(request)
	if err != nil {
		return err
	}
	*answer, err = json.Marshal(reply)
	return err
}

func (a Answerer) reply(request Request) (reply inquiry.Reply, err error) {
	p, connection, err := a.find(request.Of)
	if err != nil {
		return reply, err
	}
	inFile, _, err := spec.Parse(request.Config)
	if err != nil {
		return reply, err
	}
	loaded, preview := p.Previewer()

	if request.Question.Topic == inquiry.History {
		reply.Entry.History = new(p.History())
	} else {
		ctx, cancel := context.WithTimeout(context.Background(), questionTimeout)
		defer cancel()
		asked := inquiry.Asked{Spec: loaded, Preview: preview, Running: true}
		reply, err = asked.Answer(ctx, request.Question)
	}

	reply.Obeyed = p.Orders()
	reply.Entry.View = &report.View{
		Source:        report.FromPlugin,
		Region:        request.Of.Region,
		DifferingKeys: append([]string{}, loaded.Diff(inFile.WithAgentDefaults(connection))...),
	}
	status := reply.Entry.Status
	if status != nil && p.State().Clashing {
		status.Attention = append(status.Attention, report.Clash)
	}
	return reply, err
}
