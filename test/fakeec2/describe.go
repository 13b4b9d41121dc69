package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// stateCodes have a high byte set, as EC2's sometimes do.
var stateCodes = map[string]int{
	Pending:      0,
	Running:      256 + 16,
	ShuttingDown: 32,
	Terminated:   48,
	"stopping":   64,
	Stopped:      80,
}

// pick returns the instances that a read names by ID, or all that it can see.
func (s *Server) pick(f form) ([]*instanceRecord, *apiError) {
	ids := f.strings("InstanceId")
	if len(ids) == 0 {
		now := time.Now()
		return lo.Filter(s.all, func(rec *instanceRecord, _ int) bool { return rec.visible(now) != nil }), nil
	}
	if f.get("MaxResults") != "" {
		return nil, fail("InvalidParameterCombination",
			"The parameter instancesSet cannot be used with the parameter maxResults")
	}
	return s.lookUp(ids)
}

// lookUp fails if any of the IDs is malformed or unknown.
func (s *Server) lookUp(ids []string) ([]*instanceRecord, *apiError) {
	var found []*instanceRecord
	var missing []string
	for _, id := range ids {
		if !strings.HasPrefix(id, "i-") {
			return nil, fail("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		}
		rec := s.listed(id)
		if rec != nil {
			found = append(found, rec)
		} else {
			missing = append(missing, id)
		}
	}
	if len(missing) > 0 {
		return nil, fail("InvalidInstanceID.NotFound",
			"The instance IDs '%s' do not exist", strings.Join(missing, ", "))
	}
	return found, nil
}

func (s *Server) describeInstances(f form) (markup, *apiError) {
	picked, err := s.pick(f)
	if err != nil {
		return "", err
	}
	return listing[*instanceRecord]{
		set:   "reservationSet",
		items: picked,
		filters: map[string]func(*instanceRecord) []string{
			"instance-id":         func(rec *instanceRecord) []string { return []string{rec.ID} },
			"instance-state-name": func(rec *instanceRecord) []string { return []string{rec.shown.State} },
			"availability-zone":   func(rec *instanceRecord) []string { return []string{rec.Zone} },
		},
		tags:   func(rec *instanceRecord) map[string]string { return rec.shown.Tags },
		render: func(rec *instanceRecord) markup { return rec.shown.reservation() },
	}.reply(s, f)
}

func (v *view) reservation() markup {
	if v.rendered == "" {
		v.rendered = field("reservationId", "r"+v.ID[1:]) + field("ownerId", Account) +
			set("instancesSet", []Instance{v.Instance}, Instance.render)
	}
	return v.rendered
}

func (i Instance) render() markup {
	groups := set("groupSet", i.SecurityGroups, func(id string) markup { return field("groupId", id) })
	network := field("subnetId", i.Subnet) + field("privateIpAddress", i.Address) + groups
	return join(
		field("instanceId", i.ID),
		field("imageId", i.Image),
		field("instanceType", i.Type),
		renderState("instanceState", i.State),
		timestamp("launchTime", i.Launched),
		element("placement", field("availabilityZone", i.Zone), field("tenancy", "default")),
		when(i.Reservation != "", field("capacityReservationId", i.Reservation)),
		when(i.Market == Spot, field("instanceLifecycle", Spot)+field("spotInstanceRequestId", spotRequestID(i.ID))),
		when(i.Reason.Code != "", element("stateReason",
			field("code", i.Reason.Code), field("message", i.Reason.Code+": "+i.Reason.Message))),
		// A terminated instance has lost its network and its disks.
		when(i.State != Terminated, network),
		when(i.State != Terminated && i.State != Pending, i.renderVolumes()),
		tagSet(i.Tags),
	)
}

func (i Instance) renderVolumes() markup {
	root := Attachment{Device: rootDevice, State: Attached, DeleteOnTermination: true}
	ids := slices.Concat(i.Volumes, slices.Sorted(maps.Keys(i.Attachments)))
	return set("blockDeviceMapping", ids, func(id string) markup {
		a := cmp.Or(i.Attachments[id], root)
		return field("deviceName", a.Device) + element("ebs",
			field("volumeId", id), field("status", a.State), field("deleteOnTermination", a.DeleteOnTermination))
	})
}

func renderState(name, state string) markup {
	return element(name, field("code", stateCodes[state]), field("name", state))
}

// describeInstanceAttribute answers for one attribute of one instance.
func (s *Server) describeInstanceAttribute(f form) (markup, *apiError) {
	id := f.get("InstanceId")
	attribute := f.get("Attribute")
	found, err := s.lookUp([]string{id})
	if err != nil {
		return "", err
	}
	attributes := map[string]bool{
		"disableApiTermination": found[0].Protected,
		"disableApiStop":        found[0].StopProtected,
	}
	on, known := attributes[attribute]
	if !known {
		return "", fail("InvalidParameterValue",
			"Value (%s) for parameter attribute is invalid. Unknown attribute.", attribute)
	}
	return field("instanceId", id) + element(attribute, field("value", on)), nil
}
