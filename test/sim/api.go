package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// World is the in-memory EC2 and Nomad, with no fault unless a test asks for one.
// Use it inside synctest.Test, where its minutes cost nothing.
type World struct{ w *world }

// NewWorld returns an empty pool in zones a, b and c. The pairs are keys and values to add to its policy.
func NewWorld(pairs ...string) World {
	w := emptyWorld(scenario{policy: basePolicy()})
	for pair := range slices.Chunk(pairs, 2) {
		w.editPolicy(pair[0], pair[1])
	}
	return World{w}
}

// Spec returns the pool's policy.
func (w World) Spec() spec.Spec { return w.w.spec }

// Edit changes one key of the policy.
func (w World) Edit(key, value string) { w.w.visit(func() { w.w.editPolicy(key, value) }) }

// Connect returns the clients of one more process.
func (w World) Connect() client.Set { return newProcess(w.w, "test").clients() }

// Populate adds a member with a ready node in each of the zones, and returns their IDs.
func (w World) Populate(zones ...string) (ids []string) {
	w.w.visit(func() {
		for _, zone := range zones {
			i := w.w.existing(w.w.dice(zone), cloud.Instance{
				Subnet: "subnet-0" + zone + "1",
				Source: cloud.Source{Template: templateID, Version: 1},
				Tags:   cloud.Tags{{Key: cloud.TagPool, Value: poolName}},
			})
			w.w.register(i, nomad.NodeReady)
			ids = append(ids, i.ID)
		}
	})
	return ids
}

// Live returns the pool's instances that are not gone, as they truly are.
func (w World) Live() (live []cloud.Instance) {
	w.w.visit(func() {
		for _, i := range w.w.members() {
			live = append(live, i.Instance)
		}
	})
	return live
}

// Node returns an instance's node as it truly is.
func (w World) Node(instanceID string) (n *nomad.Node) {
	w.w.visit(func() { n = w.w.instance(instanceID).node.read() })
	return n
}

// SetReadLag has each of EC2's listings trail the truth by up to that much.
func (w World) SetReadLag(lag time.Duration) { w.w.visit(func() { w.w.lag = lag }) }

// Protect turns an instance's termination protection on.
func (w World) Protect(id string) { w.w.visit(func() { w.w.instance(id).terminationProtected = true }) }

// Reclaim gives a spot instance its two minutes' notice.
func (w World) Reclaim(id string) { w.w.visit(func() { w.w.takeBack(w.w.instance(id), true) }) }

// SellOut has a zone run out of an instance type for a day.
func (w World) SellOut(zone, instanceType string) {
	w.suffer(soldOut(zone, instanceType), 24*time.Hour)
}

// Restock ends every shortage, and any other trouble.
func (w World) Restock() { w.w.visit(func() { clear(w.w.troubles) }) }

// DenyTermination takes the right to terminate from the role for a time.
func (w World) DenyTermination(span time.Duration) { w.suffer(terminateDenied, span) }

// StopEC2 has EC2 answer nothing for a time.
func (w World) StopEC2(span time.Duration) { w.suffer(ec2Down, span) }

// StopNomad has Nomad answer nothing for a time.
func (w World) StopNomad(span time.Duration) { w.suffer(nomadDown, span) }

// SlowListings has EC2 take eight seconds over each listing, for a time.
func (w World) SlowListings(span time.Duration) { w.suffer(listingSlow, span) }

// HangAllocations has each list of all allocations hang, for a time.
func (w World) HangAllocations(span time.Duration) { w.suffer(allocsHang, span) }

// Retire gives an instance the retire tag.
func (w World) Retire(id string) {
	w.w.visit(func() {
		i := w.w.instance(id)
		w.w.setTags(i, i.Tags.With(cloud.Tag{Key: cloud.TagRetire}))
	})
}

func (w World) suffer(t trouble, span time.Duration) { w.w.visit(func() { w.w.startTrouble(t, span) }) }
