package sim

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/spec"
)

// neighbourName is a second pool of the same process, whose nodes take the same work.
// Its drains and terminations are judged as the first pool's are, and its count is not.
const neighbourName = "spare"

// neighbours reports whether the instance is a member of the second pool.
func (i *instance) neighbours() bool { return i.Tags.Get(cloud.TagPool) == neighbourName }

// runNeighbour asks for a new count every few minutes of the storm, and only for upkeep after it.
func (p *process) runNeighbour(target *pool.Pool) {
	// Two things at one instant would happen in no fixed order.
	time.Sleep(newDice(p.seed, 0, p.name, neighbourName).between(time.Millisecond, time.Second))
	for {
		var s spec.Spec
		want := -1
		p.visit(func() {
			s = p.spec
			s.Pool = neighbourName
			s.DataVolume = cloud.VolumeSettings{}
			if !p.calm {
				want = newDice(p.seed, uint64(p.since(p.began)/(3*time.Minute)), neighbourName).below(5)
			}
		})
		ctx, cancel := context.WithTimeout(context.Background(), p.interval*3/5)
		status := target.Status(ctx, s)
		cancel()
		if status.Ready && want >= 0 && want != status.Plan.Count {
			_ = target.Scale(s, want)
		}
		select {
		case <-time.After(p.interval):
		case <-p.died:
			return
		}
	}
}

// laggingLog has the neighbour fall a nanosecond behind after each read. A read that two pools
// share wakes both at one instant, and they would then run in no fixed order.
type laggingLog struct{ hclog.Logger }

func (laggingLog) Trace(string, ...any) { time.Sleep(time.Nanosecond) }
