package fakeec2

import (
	"cmp"
	"maps"
	"slices"
)

// The subnets that a Server starts with, in zones a, b and c.
const (
	SubnetA = "subnet-0aaaaaaaaaaaaaaaa"
	SubnetB = "subnet-0bbbbbbbbbbbbbbbb"
	SubnetC = "subnet-0cccccccccccccccc"
)

const available = "available"

// Subnet is a subnet. Only ID and Zone are required.
type Subnet struct {
	ID, Zone, VPC, State string
}

type network struct {
	subnets    map[string]Subnet
	zoneStates map[string]string
	withdrawn  rules[Where]
}

func newNetwork(region string) network {
	n := network{subnets: map[string]Subnet{}, zoneStates: map[string]string{}}
	for suffix, id := range map[string]string{"a": SubnetA, "b": SubnetB, "c": SubnetC} {
		n.put(Subnet{ID: id, Zone: region + suffix})
	}
	return n
}

func (n *network) put(subnet Subnet) {
	subnet.VPC = cmp.Or(subnet.VPC, "vpc-0123456789abcdef0")
	subnet.State = cmp.Or(subnet.State, available)
	n.subnets[subnet.ID] = subnet
	n.zoneStates[subnet.Zone] = cmp.Or(n.zoneStates[subnet.Zone], available)
}

// PutSubnet adds or replaces a subnet, and adds its zone if that is new.
func (s *Server) PutSubnet(subnet Subnet) {
	defer s.lock()()
	s.put(subnet)
}

// DeleteSubnet makes a subnet unknown.
func (s *Server) DeleteSubnet(id string) {
	defer s.lock()()
	delete(s.subnets, id)
}

// Zones returns the names of the zones, sorted.
func (s *Server) Zones() []string {
	defer s.lock()()
	return s.zones()
}

func (n *network) zones() []string { return slices.Sorted(maps.Keys(n.zoneStates)) }

// SubnetIDs returns the IDs of the subnets, sorted.
func (s *Server) SubnetIDs() []string {
	defer s.lock()()
	return s.subnetIDs()
}

func (n *network) subnetIDs() []string { return slices.Sorted(maps.Keys(n.subnets)) }

// SetZoneState sets what DescribeAvailabilityZones says, such as "impaired".
func (s *Server) SetZoneState(zone, state string) {
	defer s.lock()()
	s.zoneStates[zone] = state
}

// Withdraw stops selling a type in a zone. An empty string means every one.
func (s *Server) Withdraw(zone, instanceType string) (lift func()) {
	return s.withdrawn.add(s, Where{Zone: zone, Type: instanceType})
}

func (n *network) offered(offer Where) bool {
	return SizeOf(offer.Type).soldIn(offer.Zone) &&
		!slices.ContainsFunc(n.withdrawn, func(w *Where) bool { return w.covers(offer) })
}

func (n *network) subnet(id string) (Subnet, *apiError) {
	subnet, ok := n.subnets[id]
	if !ok {
		return Subnet{}, fail("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
	}
	return subnet, nil
}

func (s *Server) describeSubnets(f form) (markup, *apiError) {
	ids := f.strings("SubnetId")
	if len(ids) == 0 {
		ids = s.subnetIDs()
	}
	for _, id := range ids {
		if _, err := s.subnet(id); err != nil {
			return "", err
		}
	}
	return listing[string]{
		set:     "subnetSet",
		items:   ids,
		filters: map[string]func(string) []string{"subnet-id": func(id string) []string { return []string{id} }},
		render: func(id string) markup {
			subnet := s.subnets[id]
			return join(
				field("subnetId", id),
				field("state", subnet.State),
				field("vpcId", subnet.VPC),
				field("availabilityZone", subnet.Zone),
				field("availableIpAddressCount", s.freeAddresses(id)),
			)
		},
	}.reply(s, f)
}

func (s *Server) describeZones(f form) (markup, *apiError) {
	if f.dryRun() {
		return "", errDryRun
	}
	return set("availabilityZoneInfo", s.zones(), func(zone string) markup {
		return field("zoneName", zone) + field("zoneState", s.zoneStates[zone]) + field("regionName", s.Region())
	}), nil
}

func (s *Server) describeOfferings(f form) (markup, *apiError) {
	locationType := "region"
	locations := []string{s.Region()}
	if f.get("LocationType") == "availability-zone" {
		locationType = "availability-zone"
		locations = s.zones()
	}
	var offers []Where
	for _, location := range locations {
		for _, instanceType := range typeNames {
			offer := Where{Zone: location, Type: instanceType}
			if s.offered(offer) {
				offers = append(offers, offer)
			}
		}
	}
	return listing[Where]{
		set:     "instanceTypeOfferingSet",
		items:   offers,
		filters: map[string]func(Where) []string{"instance-type": func(w Where) []string { return []string{w.Type} }},
		render: func(w Where) markup {
			return field("instanceType", w.Type) + field("locationType", locationType) + field("location", w.Zone)
		},
	}.reply(s, f)
}
