package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// makeTwin puts a second cluster in the account, with a plugin and a judge of its own. Its pool has the same
// name, template and subnets. One tag tells an instance which cluster to join.
func (w *world) makeTwin() {
	seed := w.seed + twinSeeds
	if seed%4 == 3 {
		seed++ // That seed would have a group.
	}
	s := newScenario(seed)
	s.firstSerial = 5000
	s.policy["aws_tags"] = "env=staging"
	w.twin = newWorld(s)
	w.twin.twin = w
	w.twin.mu = w.mu
	w.twin.launches = w.launches
}

// inAccount returns the instances of both clusters.
func (w *world) inAccount() []*instance {
	if w.twin == nil {
		return w.instances
	}
	w.twin.catchUp()
	if len(w.twin.members()) > 0 {
		w.seen["listing with another cluster's instances"]++
	}
	return slices.Concat(w.instances, w.twin.instances)
}

func (p *process) judgeForeignWrite(verb string, ids []string) {
	for _, id := range ids {
		if p.twin != nil && p.twin.instance(id) != nil {
			p.breaks(actsAsOne, id, "%s %s %s, which is the other cluster's", p, verb, id)
		}
	}
}

func (w *world) addServer() {
	w.serversMade++
	id := fmt.Sprintf("%08x-server", newDice(w.seed, uint64(w.serversMade), "server").below(1<<31))
	w.servers.Current = append(slices.Clone(w.servers.Current), id)
}

// replaceServers replaces each server in turn. Nomad lists one that has left for a day, unless an operator prunes it.
func (w *world) replaceServers(d *dice) {
	pace := d.between(2*time.Minute, 6*time.Minute)
	pruned := d.chance(0.5)
	for n := range 3 {
		w.after(time.Duration(n)*pace, w.addServer)
		w.after(time.Duration(n)*pace+pace/2, func() {
			oldest := w.servers.Current[0]
			w.tell("the server %s leaves (pruned: %t)", oldest, pruned)
			w.servers.Current = w.servers.Current[1:]
			if !pruned {
				w.servers.Former = append(slices.Clone(w.servers.Former), oldest)
			}
			for _, i := range w.instances {
				w.checkMark(i)
			}
			for _, v := range w.disks {
				w.checkVolumeMark(v, pace)
			}
		})
	}
	w.after(3*pace, func() { w.seen["every server replaced"]++ })
}

func (w *world) checkMark(i *instance) {
	i.orphan = i.has(cloud.TagCluster) && !w.servers.MatchesMark(i.Tags.Get(cloud.TagCluster))
}

// checkVolumeMark notes whether a server's leaving has outdated a volume's cluster tag, with no fault of the plugin's.
// To renew the tag, the plugin has to see the pool, and the pool has to have a member that serves.
func (w *world) checkVolumeMark(v *disk, span time.Duration) {
	hasMember := slices.ContainsFunc(w.members(), func(i *instance) bool { return i.steadySince(w.now.Add(-span)) })
	couldRenew := w.watchedFor(span) && hasMember
	mark := v.Tags.Get(cloud.TagCluster)
	if mark != "" && !w.servers.MatchesMark(mark) && !couldRenew {
		v.markOutdated = true
	}
}

func (nomadAPI) Origin() string { return "right" }

func (c nomadAPI) Servers(ctx context.Context) (servers nomad.Servers, err error) {
	err = c.read(ctx, call{"list servers", "", nomadDown}, func(*dice) error {
		servers = c.servers
		return nil
	})
	return servers, err
}
