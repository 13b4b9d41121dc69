package rig

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/pool"
)

// unanswered selects the allocations that a client still owes an answer for.
// An in-place update clears an allocation's health, and no filter can test for that.
// So the filter also selects every running allocation whose job has been updated.
const unanswered = `ClientStatus == "pending" or ClientStatus == "unknown" or
	(ClientStatus == "running" and (DesiredStatus != "run" or Job.Version != 0))`

const slowStart = 1500 * time.Millisecond

// player reports on the allocations of all played clients of a server. It learns of them from one blocking query.
type player struct {
	nomad *Nomad
	// open starts the loop. A server without played clients needs none.
	open func()

	mu      sync.Mutex
	clients map[string]*Client
	rules   []*quirkRule
	// recheckDue is set when something other than the server's state may have changed an answer.
	recheckDue bool
	interrupt  context.CancelFunc
}

func newPlayer(n *Nomad) *player {
	p := &player{nomad: n, clients: map[string]*Client{}, interrupt: func() {}}
	ctx, cancel := context.WithCancel(context.Background())
	var loop conc.WaitGroup
	p.open = sync.OnceFunc(func() { loop.Go(func() { p.run(ctx) }) })
	n.t.Cleanup(func() {
		cancel()
		loop.Wait()
	})
	return p
}

func (p *player) add(c *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[c.ID] = c
	p.open()
}

func (p *player) client(nodeID string) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clients[nodeID]
}

// recheck has the loop look at every unanswered allocation again.
func (p *player) recheck() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recheckDue = true
	p.interrupt()
}

func (p *player) run(ctx context.Context) {
	var index uint64
	for ctx.Err() == nil {
		allocs, next, err := p.list(ctx, index)
		if err == nil {
			err = p.answer(allocs)
		}
		// A real client also tries again, for instance when its node went down under it.
		index = next
		if err != nil {
			index = 0
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *player) list(ctx context.Context, index uint64) ([]*api.AllocationListStub, uint64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.mu.Lock()
	if p.recheckDue {
		index = 0
	}
	p.recheckDue, p.interrupt = false, cancel
	p.mu.Unlock()

	query := &api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    unanswered,
		WaitIndex: index,
		Params:    withResources(),
	}
	allocs, meta, err := p.nomad.API.Allocations().List(query.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return allocs, meta.LastIndex, nil
}

func withResources() map[string]string {
	return map[string]string{"resources": "true", "task_states": "false"}
}

func (p *player) answer(allocs []*api.AllocationListStub) error {
	updates := map[*Client][]Body{}
	for _, alloc := range allocs {
		c := p.client(alloc.NodeID)
		if c == nil || c.silent.Load() {
			continue
		}
		update := p.nextStep(alloc)
		if update != nil {
			updates[c] = append(updates[c], update)
		}
	}
	calls := pool.New().WithErrors().WithMaxGoroutines(rpcConns)
	for c, batch := range updates {
		calls.Go(func() error { return c.report(batch...) })
	}
	return calls.Wait()
}

// nextStep returns what the allocation's client says next, or nil if it says nothing yet.
func (p *player) nextStep(alloc *api.AllocationListStub) Body {
	if alloc.DesiredStatus != api.AllocDesiredStatusRun {
		if p.has(SlowToStop, alloc) {
			return nil
		}
		return allocUpdate(alloc, api.AllocClientStatusComplete)
	}
	watched := alloc.JobType == api.JobTypeService || (alloc.JobType == api.JobTypeSystem && p.nomad.AtLeast("1.11"))
	owesHealth := watched && (alloc.DeploymentStatus == nil || alloc.DeploymentStatus.Healthy == nil)
	if (Running(alloc) && !owesHealth) || (!Running(alloc) && p.has(StaysPending, alloc)) {
		return nil
	}
	left := slowStart - time.Since(time.Unix(0, alloc.CreateTime))
	if left > 0 && p.has(SlowToStart, alloc) {
		time.AfterFunc(left, p.recheck)
		return nil
	}
	update := allocUpdate(alloc, api.AllocClientStatusRunning)
	if owesHealth {
		update["DeploymentStatus"] = Body{"Healthy": !p.has(Unhealthy, alloc), "Timestamp": now()}
	}
	return update
}

func (p *player) has(quirk Quirk, alloc *api.AllocationListStub) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.rules, func(r *quirkRule) bool { return r.quirk == quirk && r.match(alloc) })
}

func allocUpdate(alloc *api.AllocationListStub, status string) Body {
	state := Body{"State": "running", "StartedAt": now()}
	if status != api.AllocClientStatusRunning {
		state["State"] = "dead"
		state["FinishedAt"] = now()
		state["Failed"] = status == api.AllocClientStatusFailed
	}
	states := Body{}
	for task := range alloc.AllocatedResources.Tasks {
		states[task] = state
	}
	return Body{"ID": alloc.ID, "NodeID": alloc.NodeID, "ClientStatus": status, "TaskStates": states}
}

func (c *Client) report(updates ...Body) error {
	return c.nomad.RPC("Node.UpdateAlloc", c.secret, Body{"Alloc": updates})
}
