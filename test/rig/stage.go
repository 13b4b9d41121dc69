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
// An update in place clears an allocation's health, which no filter can test, so
// it takes in all that run a later version of their job.
const unanswered = `ClientStatus == "pending" or ClientStatus == "unknown" or
	(ClientStatus == "running" and (DesiredStatus != "run" or Job.Version != 0))`

const slowStart = 1500 * time.Millisecond

// stage answers for all played clients of a server, from one blocking query.
type stage struct {
	nomad *Nomad
	// open starts the loop. A server without played clients needs none.
	open func()

	mu      sync.Mutex
	clients map[string]*Client
	rules   []*rule
	// prompted is set when something other than the server's state may have changed an answer.
	prompted  bool
	interrupt context.CancelFunc
}

func openStage(n *Nomad) *stage {
	s := &stage{nomad: n, clients: map[string]*Client{}, interrupt: func() {}}
	ctx, cancel := context.WithCancel(context.Background())
	var loop conc.WaitGroup
	s.open = sync.OnceFunc(func() { loop.Go(func() { s.run(ctx) }) })
	n.t.Cleanup(func() {
		cancel()
		loop.Wait()
	})
	return s
}

func (s *stage) enter(c *Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[c.ID] = c
	s.open()
}

func (s *stage) client(nodeID string) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients[nodeID]
}

// prompt has the loop look at every unanswered allocation again.
func (s *stage) prompt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompted = true
	s.interrupt()
}

func (s *stage) run(ctx context.Context) {
	var index uint64
	for ctx.Err() == nil {
		allocs, next, err := s.list(ctx, index)
		if err == nil {
			err = s.answer(allocs)
		}
		// A real client also tries again, for instance when its node went down under it.
		if index = next; err != nil {
			index = 0
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *stage) list(ctx context.Context, index uint64) ([]*api.AllocationListStub, uint64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	if s.prompted {
		index = 0
	}
	s.prompted, s.interrupt = false, cancel
	s.mu.Unlock()

	query := &api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    unanswered,
		WaitIndex: index,
		Params:    withResources(),
	}
	allocs, meta, err := s.nomad.API.Allocations().List(query.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return allocs, meta.LastIndex, nil
}

func withResources() map[string]string {
	return map[string]string{"resources": "true", "task_states": "false"}
}

func (s *stage) answer(allocs []*api.AllocationListStub) error {
	updates := map[*Client][]Body{}
	for _, alloc := range allocs {
		if c := s.client(alloc.NodeID); c != nil && !c.silent.Load() {
			if update := s.nextStep(alloc); update != nil {
				updates[c] = append(updates[c], update)
			}
		}
	}
	calls := pool.New().WithErrors().WithMaxGoroutines(rpcConns)
	for c, batch := range updates {
		calls.Go(func() error { return c.report(batch...) })
	}
	return calls.Wait()
}

// nextStep returns what the allocation's client says next, or nil if it says nothing yet.
func (s *stage) nextStep(alloc *api.AllocationListStub) Body {
	if alloc.DesiredStatus != api.AllocDesiredStatusRun {
		if s.has(SlowToStop, alloc) {
			return nil
		}
		return allocUpdate(alloc, api.AllocClientStatusComplete)
	}
	watched := alloc.JobType == api.JobTypeService || (alloc.JobType == api.JobTypeSystem && s.nomad.AtLeast("1.11"))
	owesHealth := watched && (alloc.DeploymentStatus == nil || alloc.DeploymentStatus.Healthy == nil)
	if (Running(alloc) && !owesHealth) || (!Running(alloc) && s.has(StaysPending, alloc)) {
		return nil
	}
	if left := slowStart - time.Since(time.Unix(0, alloc.CreateTime)); left > 0 && s.has(SlowToStart, alloc) {
		time.AfterFunc(left, s.prompt)
		return nil
	}
	update := allocUpdate(alloc, api.AllocClientStatusRunning)
	if owesHealth {
		update["DeploymentStatus"] = Body{"Healthy": !s.has(Unhealthy, alloc), "Timestamp": now()}
	}
	return update
}

func (s *stage) has(quirk Quirk, alloc *api.AllocationListStub) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.rules, func(r *rule) bool { return r.quirk == quirk && r.match(alloc) })
}

func allocUpdate(alloc *api.AllocationListStub, status string) Body {
	state := Body{"State": "running", "StartedAt": now()}
	if status != api.AllocClientStatusRunning {
		state["State"], state["FinishedAt"], state["Failed"] = "dead", now(), status == api.AllocClientStatusFailed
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
