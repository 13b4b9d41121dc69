package fakeec2

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
)

const (
	maxTokenLength = 64
	// overridesTried is how many overrides a fleet attempts before it gives up.
	overridesTried = 3
)

type launches struct {
	byToken      map[string]fleetToken
	limits       rules[limit]
	bootFailures rules[bootFailure]
}

// fleetToken is what a client token was first used for.
type fleetToken struct {
	request string
	reply   markup
}

// fleet is a CreateFleet request that has passed validation.
type fleet struct {
	source    version
	count     int
	overrides []override
	// reservedFirst is true if open capacity reservations come before the order of the overrides.
	reservedFirst bool
	// tags are by resource type.
	tags map[string]map[string]string
}

type override struct {
	Where
	// sent is the override as the caller wrote it, which replies echo.
	sent form
}

func (s *Server) createFleet(f form) (markup, *apiError) {
	token := f.get("ClientToken")
	request := url.Values(f).Encode()
	if earlier, ok := s.byToken[token]; ok && !f.dryRun() {
		if earlier.request != request {
			return "", fail("IdempotentParameterMismatch", "The client token has been used with other parameters.")
		}
		return earlier.reply, nil
	}
	fl, err := s.parseFleet(f)
	if err != nil {
		return "", err
	}
	for _, o := range fl.overrides {
		if err := s.allowLaunch("CreateFleet", fl.source, o.Where, fl.tags); err != nil {
			return "", err
		}
	}
	if f.dryRun() {
		return "", errDryRun
	}
	reply := s.fulfil(fl)
	if token != "" {
		s.byToken[token] = fleetToken{request, reply}
	}
	return reply, nil
}

func (s *Server) parseFleet(f form) (fl fleet, err *apiError) {
	configs := f.structs("LaunchTemplateConfigs")
	market := f.get("TargetCapacitySpecification.DefaultTargetCapacityType")
	fl.count = f.number("TargetCapacitySpecification.TotalTargetCapacity")
	switch {
	case f.get("Type") != "instant" || len(configs) != 1:
		return fl, fail("UnsupportedOperation", "The stand-in serves instant fleets with one launch template.")
	case len(f.get("ClientToken")) > maxTokenLength:
		return fl, fail("InvalidParameterValue", "The client token is longer than %d characters.", maxTokenLength)
	case fl.count < 1 || (market != Spot && market != OnDemand):
		return fl, fail("InvalidTargetCapacitySpecification", "The target capacity is not valid.")
	}
	const spec = "LaunchTemplateSpecification."
	if configs[0].get(spec+"Version") == "" {
		return fl, fail("MissingParameter", "The request must contain the launch template's version.")
	}
	fl.source, err = s.resolve(configs[0], spec, configs[0].get(spec+"Version"))
	if err != nil {
		return fl, err
	}
	fl.tags, err = parseTagSpecifications(f)
	if err != nil {
		return fl, err
	}
	fl.overrides, err = s.parseOverrides(configs[0], fl.source, market)
	if err != nil {
		return fl, err
	}
	reservationStrategy := f.get("OnDemandOptions.CapacityReservationOptions.UsageStrategy")
	fl.reservedFirst = reservationStrategy == "use-capacity-reservations-first"
	prioritized := market == OnDemand && f.get("OnDemandOptions.AllocationStrategy") == "prioritized"
	hasPriorities := slices.ContainsFunc(fl.overrides, func(o override) bool { return o.sent.get("Priority") != "" })
	if fl.source.ByAttributes && (prioritized || hasPriorities) {
		return fl, fail("InvalidFleetConfig", "Priorities cannot be used with InstanceRequirements.")
	}
	if prioritized {
		slices.SortStableFunc(fl.overrides, func(a, b override) int { return cmp.Compare(a.priority(), b.priority()) })
	} else {
		// EC2 chooses by price. Among equal prices, the stand-in takes the type that is last in the alphabet.
		slices.SortStableFunc(fl.overrides, func(a, b override) int {
			return cmp.Or(cmp.Compare(PriceOf(a.Type), PriceOf(b.Type)), cmp.Compare(b.Type, a.Type))
		})
	}
	return fl, nil
}

func (o override) priority() float64 {
	priority, _ := strconv.ParseFloat(o.sent.get("Priority"), 64)
	return priority
}

func (s *Server) parseOverrides(config form, source version, market string) ([]override, *apiError) {
	var overrides []override
	for _, sent := range config.structs("Overrides") {
		o := override{sent: sent}
		o.Subnet = sent.get("SubnetId")
		o.Type = cmp.Or(sent.get("InstanceType"), source.Type)
		o.Market = market
		o.Zone = s.subnets[o.Subnet].Zone
		if o.Type == "" && source.ByAttributes {
			o.Type = DefaultTemplateData().Type
		}
		if o.Type == "" {
			return nil, fail("InvalidFleetConfiguration", "The fleet names no instance type.")
		}
		duplicate := slices.ContainsFunc(overrides, func(other override) bool {
			return other.Zone == o.Zone && (other.Subnet != o.Subnet || other.Type == o.Type)
		})
		if duplicate {
			return nil, fail("InvalidFleetConfig", "The fleet configuration contains duplicate instance pools.")
		}
		overrides = append(overrides, o)
	}
	return overrides, nil
}

// fulfil launches what it can. EC2 reports each failure from here on inside a reply of status 200.
func (s *Server) fulfil(fl fleet) markup {
	fleetID := s.newID("fleet")
	wanted := fl.count
	tags := merge(fl.tags["instance"], map[string]string{"aws:ec2:fleet-id": fleetID})
	var launched, refused []markup
	start := func(o override, count int, reservation string) {
		ids := make([]string, count)
		for i := range ids {
			in := Instance{
				Zone:        o.Zone,
				Subnet:      o.Subnet,
				Type:        o.Type,
				Market:      o.Market,
				State:       Pending,
				Tags:        tags,
				Image:       o.sent.get("ImageId"),
				Reservation: reservation,
			}
			rec := s.create(in, fl.source, fl.tags["volume"])
			s.boot(rec, fl.source)
			ids[i] = rec.ID
		}
		wanted -= count
		if count > 0 {
			item := element("item", o.echo(fl.source), set("instanceIds", ids, plain), field("instanceType", o.Type))
			launched = append(launched, item)
		}
	}
	for _, o := range fl.overrides {
		if fl.reservedFirst && len(s.unused) > 0 && s.objection(fl, o) == nil {
			start(o, s.useReservations(o.Where, wanted), s.newID("cr"))
		}
	}
	for tried, o := range fl.overrides {
		if wanted == 0 {
			break
		}
		granted := 0
		refusal := fail("UnfulfillableCapacity", "Unable to fulfill capacity due to your request configuration.")
		if tried < overridesTried {
			granted, refusal = s.attempt(fl, o, wanted)
		}
		start(o, granted, "")
		if refusal != nil {
			cause := field("errorCode", refusal.code) + field("errorMessage", refusal.message)
			refused = append(refused, element("item", o.echo(fl.source), cause))
		}
	}
	return field("fleetId", fleetID) + element("errorSet", refused...) + element("fleetInstanceSet", launched...)
}

func (s *Server) attempt(fl fleet, o override, wanted int) (granted int, refusal *apiError) {
	if err := s.objection(fl, o); err != nil {
		return 0, err
	}
	return s.grant(o.Where, wanted)
}

// objection returns why an override cannot be launched, whatever capacity there is.
func (s *Server) objection(fl fleet, o override) *apiError {
	source := fl.source
	source.Image = cmp.Or(o.sent.get("ImageId"), source.Image)
	_, unknownSubnet := s.subnet(o.Subnet)
	if err := cmp.Or(s.authorizeLaunch(source, o.Where, fl.tags), unknownSubnet, source.reject(o.Where)); err != nil {
		return err
	}
	if !s.offered(o.Where) {
		return fail("InvalidFleetConfiguration",
			"Your requested instance type (%s) is not supported in your requested Availability Zone (%s).",
			o.Type, o.Zone)
	}
	return s.image(s.resolveImage(source.Image)).cannotBoot(o.Type)
}

// authorizeLaunch checks what a fleet's own dry run leaves unchecked.
func (s *Server) authorizeLaunch(v version, offer Where, tags map[string]map[string]string) *apiError {
	return cmp.Or(
		s.allowImage(v),
		s.allowLaunch("RunInstances", v, offer, tags),
		checkKeys(merge(v.Tags["instance"], tags["instance"]), v.MetadataTags),
	)
}

// echo renders the override as a reply repeats it, beside its instances or its error.
func (o override) echo(source version) markup {
	return field("lifecycle", o.Market) + element("launchTemplateAndOverrides",
		element("launchTemplateSpecification", field("launchTemplateId", source.id), field("version", source.number)),
		element("overrides", field("instanceType", o.sent.get("InstanceType")), field("subnetId", o.Subnet)))
}

// runInstances serves only dry runs.
func (s *Server) runInstances(f form) (markup, *apiError) {
	if !f.dryRun() {
		return "", fail("UnsupportedOperation", "The stand-in launches only through CreateFleet.")
	}
	source, noTemplate := s.resolve(f, "LaunchTemplate.", cmp.Or(f.get("LaunchTemplate.Version"), "$Default"))
	tags, badTags := parseTagSpecifications(f)
	offer := Where{
		Subnet: cmp.Or(f.get("SubnetId"), f.get("NetworkInterface.1.SubnetId")),
		Market: f.get("InstanceMarketOptions.MarketType"),
	}
	_, noSubnet := s.subnet(offer.Subnet)
	var conflict *apiError
	if len(source.Interfaces) > 0 && f.get("SubnetId") != "" {
		conflict = fail("InvalidParameterCombination",
			"Network interfaces and an instance-level subnet ID may not be specified on the same request")
	}
	if source.ByAttributes {
		conflict = fail("InvalidParameterValue", "InstanceRequirements cannot be used with RunInstances.")
	}
	if err := cmp.Or(noTemplate, badTags, noSubnet, conflict); err != nil {
		return "", err
	}
	return "", cmp.Or(s.authorizeLaunch(source, offer, tags), errDryRun)
}
