package fit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

func (d *demand) requirePorts() {
	if mode := d.group.NetworkMode; mode != "none" {
		d.require(NoMatch, "network mode "+strconv.Quote(mode), func(h *host) bool { return slices.Contains(h.NetworkModes, mode) })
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
			d.require(NoMatch, "host network "+strconv.Quote(p.HostNetwork), func(h *host) bool { return h.address(p) != nil })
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

// address returns the first address on the port's host network, or nil. Nomad
// tries no other for a static port.
func (h *host) address(p nomad.Port) *nomad.Address {
	if alias := resolve(p.HostNetwork, h.Node); alias.set {
		for i := range h.Addresses {
			if h.Addresses[i].Alias == alias.text {
				return &h.Addresses[i]
			}
		}
	}
	return nil
}

// assignPorts binds the static ports and then the dynamic ones, which the seed
// picks. It changes nothing.
func (h *host) assignPorts(ports []nomad.Port, seed uint64) (bound []nomad.BoundPort, ok bool) {
	for _, p := range ports {
		address := h.address(p)
		if address == nil || p.Static != 0 && !p.IgnoreCollision && h.portTaken(address, p.Static, bound) {
			return nil, false
		}
		if p.Static != 0 {
			bound = append(bound, nomad.BoundPort{IP: address.IP, Port: p.Static})
		}
	}
	for _, p := range ports {
		if p.Static != 0 {
			continue
		}
		address := h.address(p)
		port, found := h.dynamicPort(address, seed, bound)
		if !found {
			return nil, false
		}
		bound = append(bound, nomad.BoundPort{IP: address.IP, Port: port})
	}
	return bound, true
}

func (h *host) dynamicPort(address *nomad.Address, seed uint64, bound []nomad.BoundPort) (port int, found bool) {
	size, start := h.DynamicPorts.Last-h.DynamicPorts.First+1, int(seed&0xffff)
	for i := range size {
		if port := h.DynamicPorts.First + (start+i)%size; !h.portTaken(address, port, bound) {
			return port, true
		}
	}
	return 0, false
}

func (h *host) portTaken(address *nomad.Address, port int, bound []nomad.BoundPort) bool {
	want := nomad.BoundPort{IP: address.IP, Port: port}
	reserves := func(a nomad.Address) bool {
		return a.IP == want.IP && slices.ContainsFunc(a.Reserved, func(r nomad.PortRange) bool { return r.First <= port && port <= r.Last })
	}
	return slices.Contains(bound, want) || slices.ContainsFunc(h.Addresses, reserves) ||
		slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool { return slices.Contains(a.Ports, want) })
}
