package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// TemplateName names the launch template that a Server starts with.
const TemplateName = "nomad-client"

// TemplateData is one version of a launch template. Like EC2, the Server saves
// it unchecked.
type TemplateData struct {
	Image, Type    string
	SecurityGroups []string
	Interfaces     []Interface
	// Tags are by resource type, such as "instance" or "volume".
	Tags map[string]map[string]string
	// Zone is the placement zone.
	Zone string
	// Spot sets InstanceMarketOptions, and ByAttributes InstanceRequirements.
	Spot, ByAttributes                                 bool
	Hibernation, DisableAPITermination, DisableAPIStop bool
	// MetadataTags lets instances read their tags. With ByDefault that comes from the
	// account, and the template does not show it.
	MetadataTags, ByDefault bool
	// Role is the name of the instance profile's role. The others are IDs.
	Role, KMSKey, PlacementGroup, Reservation string
}

// Interface is a network interface in a launch template.
type Interface struct {
	ID, Subnet, PrivateIP string
	SecurityGroups        []string
}

// DefaultTemplateData returns version 1 of the template named TemplateName.
func DefaultTemplateData() TemplateData {
	return TemplateData{Image: "ami-0123456789abcdef0", Type: "m5.large", Role: "nomad-client"}
}

type template struct {
	id, name       string
	versions       []TemplateData
	defaultVersion int64
	tags           map[string]string
}

// version is one version of a launch template.
type version struct {
	*template
	TemplateData
	number int64
}

type templateStore struct{ templates []*template }

// AddTemplate makes a launch template with one version, and returns its ID.
func (s *Server) AddTemplate(name string, data TemplateData) string {
	defer s.lock()()
	t := &template{
		id:             s.newID("lt"),
		name:           name,
		versions:       []TemplateData{data},
		defaultVersion: 1,
		tags:           map[string]string{},
	}
	s.templates = append(s.templates, t)
	return t.id
}

// TemplateID returns the ID of the template with that name.
func (s *Server) TemplateID(name string) string {
	defer s.lock()()
	return s.named(name).id
}

// AddVersion adds a version, which $Latest then means, and returns its number.
func (s *Server) AddVersion(name string, data TemplateData) int64 {
	defer s.lock()()
	t := s.named(name)
	t.versions = append(t.versions, data)
	return int64(len(t.versions))
}

// SetDefaultVersion moves $Default.
func (s *Server) SetDefaultVersion(name string, number int64) {
	defer s.lock()()
	s.named(name).defaultVersion = number
}

// DeleteTemplate makes a template unknown.
func (s *Server) DeleteTemplate(name string) {
	defer s.lock()()
	s.templates = slices.DeleteFunc(s.templates, func(t *template) bool { return t.name == name })
}

func (c *templateStore) named(name string) *template { return must(c.find("", name)) }

func (c *templateStore) find(id, name string) (*template, *apiError) {
	if (id == "") == (name == "") {
		return nil, fail("InvalidParameterCombination", "Give either a launch template ID or a name.")
	}
	for _, t := range c.templates {
		if t.id == id || t.name == name {
			return t, nil
		}
	}
	switch {
	case id == "":
		return nil, fail("InvalidLaunchTemplateName.NotFoundException",
			"The specified launch template, with template name %s, does not exist.", name)
	case !strings.HasPrefix(id, "lt-"):
		return nil, fail("InvalidLaunchTemplateId.Malformed", "The specified ID for the launch template is not valid.")
	}
	return nil, fail("InvalidLaunchTemplateId.NotFound",
		"The specified launch template, with template ID %s, does not exist.", id)
}

// resolve finds the template that f names under prefix, at the given version.
func (c *templateStore) resolve(f form, prefix, wanted string) (version, *apiError) {
	t, err := c.find(f.get(prefix+"LaunchTemplateId"), f.get(prefix+"LaunchTemplateName"))
	if err != nil {
		return version{}, err
	}
	return t.at(wanted)
}

func (t *template) at(wanted string) (version, *apiError) {
	number, _ := strconv.ParseInt(wanted, 10, 64)
	switch wanted {
	case "$Default":
		number = t.defaultVersion
	case "$Latest":
		number = int64(len(t.versions))
	}
	if number < 1 || number > int64(len(t.versions)) {
		return version{}, fail("InvalidLaunchTemplateId.VersionNotFound",
			"Could not find launch template version %s for template %s.", wanted, t.id)
	}
	return version{t, t.versions[number-1], number}, nil
}

func (s *Server) describeTemplates(f form) (markup, *apiError) {
	t, err := s.find(f.get("LaunchTemplateId.1"), f.get("LaunchTemplateName.1"))
	if err != nil {
		return "", err
	}
	return listing[*template]{set: "launchTemplates", items: []*template{t}, render: (*template).render}.reply(s, f)
}

func (t *template) render() markup {
	return join(
		field("launchTemplateId", t.id),
		field("launchTemplateName", t.name),
		field("defaultVersionNumber", t.defaultVersion),
		field("latestVersionNumber", len(t.versions)),
		set("tagSet", slices.Sorted(maps.Keys(t.tags)), func(key string) markup {
			return field("key", key) + field("value", t.tags[key])
		}),
	)
}

func (s *Server) describeTemplateVersions(f form) (markup, *apiError) {
	var versions []version
	for _, wanted := range f.strings("LaunchTemplateVersion") {
		v, err := s.resolve(f, "", wanted)
		if err != nil {
			return "", err
		}
		if f.get("ResolveAlias") == "true" {
			if err := s.allowImage(v); err != nil {
				return "", err
			}
			v.Image = s.resolveImage(v.Image)
		}
		versions = append(versions, v)
	}
	return listing[version]{set: "launchTemplateVersionSet", items: versions, render: version.render}.reply(s, f)
}

func (v version) render() markup {
	return join(
		field("launchTemplateId", v.id),
		field("launchTemplateName", v.name),
		field("versionNumber", v.number),
		field("defaultVersion", v.number == v.defaultVersion),
		v.renderData(),
	)
}

func (v version) renderData() markup {
	encrypted := element("item", element("ebs", field("kmsKeyId", v.KMSKey)))
	return element("launchTemplateData",
		field("imageId", v.Image),
		field("instanceType", v.Type),
		field("disableApiTermination", v.DisableAPITermination),
		element("hibernationOptions", field("configured", v.Hibernation)),
		element("placement", field("availabilityZone", v.Zone), field("groupName", v.PlacementGroup)),
		field("disableApiStop", v.DisableAPIStop),
		when(v.MetadataTags && !v.ByDefault, element("metadataOptions", field("instanceMetadataTags", "enabled"))),
		when(v.KMSKey != "", element("blockDeviceMappingSet", encrypted)),
		when(v.Reservation != "", element("capacityReservationSpecification",
			element("capacityReservationTarget", field("capacityReservationId", v.Reservation)))),
		when(v.Spot, element("instanceMarketOptions", field("marketType", Spot))),
		when(v.ByAttributes, element("instanceRequirements",
			element("vCpuCount", field("min", 2)), element("memoryMiB", field("min", 4096)))),
		set("securityGroupIdSet", v.SecurityGroups, plain),
		set("networkInterfaceSet", v.Interfaces, Interface.render),
		set("tagSpecificationSet", slices.Sorted(maps.Keys(v.Tags)), func(resource string) markup {
			return field("resourceType", resource) + tagSet(v.Tags[resource])
		}),
	)
}

func (i Interface) render() markup {
	return join(
		field("deviceIndex", 0),
		field("networkInterfaceId", i.ID),
		field("subnetId", i.Subnet),
		field("privateIpAddress", i.PrivateIP),
		set("groupSet", i.SecurityGroups, plain),
	)
}

// reject returns why the version cannot launch the offer, or nil.
func (v version) reject(offer Where) *apiError {
	pinned := slices.ContainsFunc(v.Interfaces, func(i Interface) bool {
		return i.ID != "" || i.PrivateIP != "" || cmp.Or(i.Subnet, offer.Subnet) != offer.Subnet
	})
	switch {
	case v.Image == "":
		return fail("MissingParameter", "The request must contain the parameter ImageId")
	case pinned || cmp.Or(v.Zone, offer.Zone) != offer.Zone:
		return fail("InvalidParameterCombination", "The launch template's network settings conflict with the subnet.")
	case len(v.Interfaces) > 0 && len(v.SecurityGroups) > 0:
		return fail("InvalidParameterCombination",
			"Network interfaces and an instance-level security groups may not be specified on the same request")
	case v.Spot:
		return fail("InvalidParameterCombination", "The launch template's market options conflict with the fleet's.")
	case offer.Market == Spot && v.DisableAPIStop:
		return fail("InvalidParameterCombination", "The attribute disableApiStop is not supported for Spot instances.")
	case offer.Market == Spot && v.Hibernation:
		return fail("InvalidParameterCombination", "Hibernation cannot be configured for this Spot request.")
	case offer.Market != Spot && len(v.Tags["spot-instances-request"]) > 0:
		return fail("InvalidParameterValue",
			"'spot-instances-request' is not a valid taggable resource type for this operation.")
	}
	return nil
}
