package pool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/panics"
	"golang.org/x/sync/semaphore"

	"aws-ec2/cloud"
)

// Shared is what the pools of one process have in common.
type Shared struct {
	// clients returns the clients of the present config.
	clients    func() Clients
	agentAlloc string
	log        *poolLog

	// room is held from reading the cluster's work until the drains that rest on
	// that reading have begun, so that two pools never spend the same room.
	room *semaphore.Weighted
	// growth is held by a scale-out that follows the metric, so that it sees what the
	// one before has launched for the same work.
	growth   *semaphore.Weighted
	arrivals arrivalBoard
	// work and outline are the metric's readings.
	work, outline reading[clusterWork]
	types         typeCatalog
	prices        priceBook
	templates     readings[cloud.Template]
	subnets       readings[[]cloud.Subnet]
	targetGroups  readings[cloud.TargetGroup]
	targets       readings[dated[[]cloud.Target]]
	notices       *noticeWatch

	// warmUp has the cluster read once, so that the first scale-in finds its nodes and
	// jobs cached. warm is true once that is done.
	warmUp func()
	warm   atomic.Bool

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// NewShared returns the common ground for a process's pools. agentAlloc is the
// allocation that the process runs in, or "".
func NewShared(clients func() Clients, agentAlloc string, log hclog.Logger) *Shared {
	life, end := context.WithCancel(context.Background())
	s := &Shared{clients: clients, agentAlloc: agentAlloc, log: &poolLog{Logger: log}, room: semaphore.NewWeighted(1), growth: semaphore.NewWeighted(1), life: life, end: end}
	s.notices = newNoticeWatch(s)
	s.warmUp = sync.OnceFunc(func() { s.spawn(s.readCluster) })
	return s
}

// Close stops the work of every pool wherever it has got to, as a crash would.
func (s *Shared) Close() {
	s.end()
	s.background.Wait()
}

func (s *Shared) readCluster() {
	defer s.warm.Store(true)
	ctx, cancel := context.WithTimeout(s.life, passTimeout)
	defer cancel()
	if _, _, err := s.clients().Cluster.Work(ctx); err != nil && s.life.Err() == nil {
		s.log.Warn("cannot read the cluster's work, which scale-in needs", "error", err)
	}
}

// spawn runs work in the background.
func (s *Shared) spawn(work func()) {
	s.background.Go(func() { _ = s.survive(work) })
}

// survive turns a panic in work into an error. The agent never restarts a dead plugin.
func (s *Shared) survive(work func()) error {
	caught := panics.Try(work)
	if caught == nil {
		return nil
	}
	s.log.Error("recovered from a panic; please report it", "panic", caught.String())
	return fmt.Errorf("internal error: %v", caught.Value)
}
