package fit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// requirePorts adds the network mode, the host networks and the ports.
func (d *demand) requirePorts() {
	mode := d.group.NetworkMode
	if mode != "none" {
		d.require(NoMatch, "network mode "+strconv.Quote(mode), func(h *host) bool {
			return slices.Contains(h.NetworkModes, mode)
		})
	}
	ports := d.group.Ports
	if len(ports) == 0 {
		return
	}
	var networks, wanted []string
	dynamic := 0
	for _, p := range ports {
		if !slices.Contains(networks, p.HostNetwork) {
			networks = append(networks, p.HostNetwork)
			d.require(NoMatch, "host network "+strconv.Quote(p.HostNetwork), func(h *host) bool {
				return len(h.addresses(p)) > 0
			})
		}
		if p.Static == 0 {
			dynamic++
		} else {
			wanted = append(wanted, "port "+strconv.Itoa(p.Static))
		}
	}
	if dynamic > 0 {
		wanted = append(wanted, words.Plural(dynamic, "dynamic port"))
	}
	d.rules = append(d.rules, rule{
		kind:  NoRoom,
		needs: strings.Join(wanted, " and ") + " free",
		key:   fmt.Sprintf("%#v", ports),
		admits: func(h *host) bool {
			_, ok := h.assignPorts(ports, 0)
			return ok
		},
	})
}

// addresses returns the host's addresses on the port's host network.
func (h *host) addresses(p nomad.Port) []nomad.Address {
	alias := h.resolve(p.HostNetwork)
	return slices.DeleteFunc(slices.Clone(h.Addresses), func(a nomad.Address) bool {
		return !alias.set || a.Alias != alias.text
	})
}

// assignPorts picks an address and a number for each port, for the static ports first.
// The seed decides which dynamic ports are picked. It does not change the host.
func (h *host) assignPorts(ports []nomad.Port, seed uint64) (bound []nomad.BoundPort, ok bool) {
	for _, static := range []bool{true, false} {
		for _, p := range ports {
			if static != (p.Static != 0) {
				continue
			}
			free, found := h.freePort(p, seed, bound)
			if !found {
				return nil, false
			}
			bound = append(bound, free)
		}
	}
	return bound, true
}

// freePort tries each address of the port's host network in turn.
func (h *host) freePort(p nomad.Port, seed uint64, bound []nomad.BoundPort) (free nomad.BoundPort, found bool) {
	choices := h.DynamicPorts
	if p.Static != 0 {
		choices = nomad.PortRange{First: p.Static, Last: p.Static}
	}
	size := choices.Last - choices.First + 1
	start := int(seed & 0xffff)
	mayCollide := p.Static != 0 && p.IgnoreCollision
	for _, address := range h.addresses(p) {
		for i := range size {
			free = nomad.BoundPort{IP: address.IP, Port: choices.First + (start+i)%size}
			if mayCollide || !h.portTaken(free, bound) {
				return free, true
			}
		}
	}
	return free, false
}

// portTaken reports whether a port is among those just bound, is reserved by the node, or is held by an allocation.
func (h *host) portTaken(want nomad.BoundPort, bound []nomad.BoundPort) bool {
	covers := func(r nomad.PortRange) bool { return r.First <= want.Port && want.Port <= r.Last }
	reserves := func(a nomad.Address) bool { return a.IP == want.IP && slices.ContainsFunc(a.Reserved, covers) }
	holds := func(a *nomad.Alloc) bool { return slices.Contains(a.Ports, want) }
	return slices.Contains(bound, want) ||
		slices.ContainsFunc(h.Addresses, reserves) ||
		slices.ContainsFunc(h.allocs, holds)
}
