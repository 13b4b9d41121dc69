package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// deviceRequest is a request with the operator of each of its constraints.
type deviceRequest struct {
	nomad.DeviceRequest
	operators []operator
}

func (r *ruleBuilder) requireDevices(d *demand) {
	var wanted []string
	for _, task := range d.group.Tasks {
		for _, asked := range task.Devices {
			request := deviceRequest{DeviceRequest: asked}
			parts := []string{fmt.Sprintf("%d of device %q", asked.Count, asked.Name)}
			for _, c := range asked.Constraints {
				holds := r.catalog.operator(c.Operator, compareQuantities)
				if holds == nil {
					why := fmt.Sprintf("has a device constraint with the unknown operator %q", c.Operator)
					d.markUnmovable(Unjudged, why)
					return
				}
				request.operators = append(request.operators, holds)
				parts = append(parts, describe(c))
			}
			needs := strings.Join(parts, " with ")
			// An instance type says how many devices of a vendor and type it has, but not the model or the
			// attributes that Nomad will report. So the count and the model are tested by separate rules.
			vendorAndType := strings.Join(lo.Slice(strings.Split(asked.Name, "/"), 0, 2), "/")
			anyModel := deviceRequest{DeviceRequest: nomad.DeviceRequest{Name: vendorAndType, Count: asked.Count}}
			d.requireOf(Devices, NoMatch, needs, anyModel.servedBy)
			d.requireOf(DeviceModels, NoMatch, needs, request.servedBy)
			d.devices = append(d.devices, request)
			wanted = append(wanted, needs)
		}
	}
	if len(wanted) > 0 {
		d.requireOf(DeviceModels, NoRoom, strings.Join(wanted, " and ")+" free", func(h *host) bool {
			_, ok := h.assignDevices(d.devices)
			return ok
		})
	}
}

// assignDevices picks free devices for each request, all from one device group. It does not change the host.
func (h *host) assignDevices(requests []deviceRequest) (ids []string, ok bool) {
	taken := func(id string) bool {
		return slices.Contains(ids, id) ||
			slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool { return slices.Contains(a.Devices, id) })
	}
	for _, request := range requests {
		var free []string
		for _, g := range h.Devices {
			if len(free) < request.Count && request.accepts(g) {
				free = slices.DeleteFunc(slices.Clone(g.Healthy), taken)
			}
		}
		if len(free) < request.Count {
			return nil, false
		}
		ids = append(ids, free[:request.Count]...)
	}
	return ids, true
}

// servedBy reports whether the host has enough suitable devices, free or not.
func (r deviceRequest) servedBy(h *host) bool {
	return slices.ContainsFunc(h.Devices, func(g nomad.DeviceGroup) bool {
		return len(g.Healthy) >= r.Count && r.accepts(g)
	})
}

// accepts reports whether a device group has the requested name and meets the request's constraints.
func (r deviceRequest) accepts(g nomad.DeviceGroup) bool {
	kind := g.Vendor + "/" + g.Type
	if r.Name != g.Type && r.Name != kind && r.Name != kind+"/"+g.Name {
		return false
	}
	for i, c := range r.Constraints {
		if !r.operators[i](resolveOnDevice(c.Left, g), resolveOnDevice(c.Right, g)) {
			return false
		}
	}
	return true
}

// resolveOnDevice returns what one side of a constraint means on a device group.
func resolveOnDevice(side string, g nomad.DeviceGroup) value {
	switch side {
	case "${device.vendor}":
		return value{g.Vendor, true}
	case "${device.type}":
		return value{g.Type, true}
	case "${device.model}":
		return value{g.Name, true}
	case "${device.ids}":
		return value{strings.Join(g.Healthy, ","), true}
	}
	if isLiteral(side) {
		return value{side, true}
	}
	return lookUp(side, "${device.attr.", g.Attributes)
}

// compareQuantities orders numbers of one unit, whatever their prefixes, and
// text with text. A device attribute that is missing differs from everything.
func compareQuantities(left, right string, exact bool) (int, bool) {
	l, leftUnit, leftIsNumber := quantity(left)
	r, rightUnit, rightIsNumber := quantity(right)
	if leftIsNumber && rightIsNumber {
		return cmp.Compare(l, r), leftUnit == rightUnit
	}
	missing := exact && left == ""
	return strings.Compare(left, right), leftIsNumber == rightIsNumber || missing
}

var unitPrefixes = map[string]float64{
	"": 1, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
	"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
}

// quantity reads a number with or without one of Nomad's units: "16 GiB".
func quantity(text string) (amount float64, baseUnit string, ok bool) {
	number := strings.TrimRightFunc(text, func(c rune) bool { return unicode.IsLetter(c) || c == '/' })
	amount, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || number == text {
		return amount, "", err == nil
	}
	unit := text[len(number):]
	for _, base := range []string{"B", "B/s", "Hz", "W"} {
		prefix, found := strings.CutSuffix(unit, base)
		if found && unitPrefixes[prefix] != 0 {
			return amount * unitPrefixes[prefix], base, true
		}
	}
	return 0, "", false
}
