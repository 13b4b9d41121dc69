package fakeec2

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// resizesPerDay is how often one volume may be modified in any 24 hours.
const resizesPerDay = 4

// volumeSizes are the least and the most GiB of each type.
var volumeSizes = map[string]struct{ least, most int }{
	"gp2": {1, 16_384},
	"gp3": {1, 65_536},
	"io1": {4, 16_384},
	"io2": {4, 65_536},
	"st1": {125, 16_384},
	"sc1": {125, 16_384},
}

var dataDevice = regexp.MustCompile(`^/dev/(sd|xvd)[b-z]$`)

// volumeToken is what a client token was first used for.
type volumeToken struct {
	request string
	made    *volumeRecord
}

func (s *Server) createVolume(f form) (markup, *apiError) {
	v, err := s.parseVolume(f)
	if err != nil {
		return "", err
	}
	if err := s.allowCreation(v); err != nil {
		return "", err
	}
	if f.dryRun() {
		return "", errDryRun
	}
	token := f.get("ClientToken")
	request := url.Values(f).Encode()
	if earlier, used := s.volumeTokens[token]; used {
		if earlier.request != request || earlier.made.State == Deleted {
			return "", fail("IdempotentParameterMismatch", "The client token has been used with other parameters.")
		}
		return earlier.made.render(), nil
	}

	vol := s.addVolume(v)
	if token != "" {
		s.volumeTokens[token] = volumeToken{request, vol}
	}
	reply := vol.render()
	// EC2 tries the key only once it has accepted the request.
	outcome := lo.Ternary(s.canUseKey(keyID(v.KMSKey)), Available, Deleted)
	s.after(s.volumeTimes.Create, func() {
		if vol.State == Creating {
			s.setState(vol, outcome)
		}
	})
	return reply, nil
}

// keyID returns the ID in a KMS key's ARN, and any other name as it is.
func keyID(name string) string {
	_, id, isARN := strings.Cut(name, ":key/")
	if isARN {
		return id
	}
	return name
}

func (s *Server) parseVolume(f form) (Volume, *apiError) {
	tags, err := parseTagSpecifications(f)
	v := Volume{
		Zone:       f.get("AvailabilityZone"),
		State:      Creating,
		Type:       cmp.Or(f.get("VolumeType"), "gp2"),
		SizeGiB:    f.number("Size"),
		IOPS:       f.number("Iops"),
		Throughput: f.number("Throughput"),
		Encrypted:  f.get("Encrypted") == "true",
		KMSKey:     f.get("KmsKeyId"),
		Tags:       tags["volume"],
	}
	switch {
	case err != nil:
		return v, err
	case len(f.get("ClientToken")) > maxTokenLength:
		return v, fail("InvalidParameterValue", "The client token is longer than %d characters.", maxTokenLength)
	case s.zoneStates[v.Zone] == "":
		return v, fail("InvalidZone.NotFound", "The zone '%s' does not exist.", v.Zone)
	case v.KMSKey != "" && !v.Encrypted:
		return v, fail("InvalidParameterDependency",
			"The parameter KmsKeyId requires the parameter Encrypted to be set.")
	}
	return v, cmp.Or(checkSize(v.Type, v.SizeGiB), checkPerformance(v))
}

func checkSize(volumeType string, sizeGiB int) *apiError {
	limits, known := volumeSizes[volumeType]
	if !known {
		return fail("UnknownVolumeType", "The volume type '%s' is not supported.", volumeType)
	}
	if sizeGiB < limits.least || sizeGiB > limits.most {
		return fail("InvalidParameterValue",
			"A %s volume must have from %d to %d GiB.", volumeType, limits.least, limits.most)
	}
	return nil
}

func checkPerformance(v Volume) *apiError {
	provisioned := v.Type == "io1" || v.Type == "io2"
	switch {
	case provisioned && v.IOPS == 0:
		return fail("InvalidParameterCombination", "The parameter iops must be specified for %s volumes.", v.Type)
	case v.IOPS != 0 && !provisioned && v.Type != "gp3":
		return fail("InvalidParameterCombination", "The parameter iops is not supported for %s volumes.", v.Type)
	case v.Throughput != 0 && v.Type != "gp3":
		return fail("InvalidParameterCombination", "The parameter throughput is not supported for %s volumes.", v.Type)
	case v.Type == "gp3" && v.IOPS != 0 && (v.IOPS < 3000 || v.IOPS > 80_000):
		return fail("InvalidParameterValue", "A gp3 volume must have from 3000 to 80000 IOPS.")
	case v.Throughput != 0 && (v.Throughput < 125 || v.Throughput > 2000):
		return fail("InvalidParameterValue", "A gp3 volume must have from 125 to 2000 MiB/s.")
	}
	return nil
}

// allowCreation checks the rights to CreateVolume, and to the tags that it sets.
func (s *Server) allowCreation(v Volume) *apiError {
	resource := s.arn("ec2", "volume/*")
	keys := tagKeys("aws:RequestTag/", v.Tags)
	keys["ec2:Encrypted"] = strconv.FormatBool(v.Encrypted)
	keys["ec2:VolumeType"] = v.Type
	accesses := []access{{"ec2:CreateVolume", resource, keys}}
	if len(v.Tags) > 0 {
		onCreation := merge(keys, map[string]string{"ec2:CreateAction": "CreateVolume"})
		accesses = append(accesses, access{"ec2:CreateTags", resource, onCreation})
	}
	return s.allow(accesses...)
}

func errNoVolume(id string) *apiError {
	return fail("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
}

func (s *Server) attachVolume(f form) (markup, *apiError) {
	volumeID := f.get("VolumeId")
	instanceID := f.get("InstanceId")
	device := f.get("Device")
	if err := cmp.Or(s.allowOn("AttachVolume", volumeID), s.allowOn("AttachVolume", instanceID)); err != nil {
		return "", err
	}
	if f.dryRun() {
		return "", errDryRun
	}
	vol := s.listedVolume(volumeID)
	if vol == nil {
		return "", errNoVolume(volumeID)
	}
	found, err := s.lookUp([]string{instanceID})
	if err != nil {
		return "", err
	}
	if err := checkAttachment(vol, found[0], device); err != nil {
		return "", err
	}

	s.beginAttachment(vol, Attachment{Instance: instanceID, Device: device})
	reply := vol.Attachment.render(vol.ID)
	if len(s.hangs) == 0 {
		s.after(s.volumeTimes.Attach, func() {
			if vol.Attachment.Instance == instanceID {
				s.completeAttachment(vol)
			}
		})
	}
	return reply, nil
}

func checkAttachment(vol *volumeRecord, rec *instanceRecord, device string) *apiError {
	taken := device == rootDevice ||
		lo.SomeBy(lo.Values(rec.Attachments), func(a Attachment) bool { return a.Device == device })
	switch {
	case vol.Zone != rec.Zone:
		return fail("InvalidVolume.ZoneMismatch",
			"The volume '%s' is not in the same availability zone as instance '%s'", vol.ID, rec.ID)
	case vol.State == InUse:
		return fail("VolumeInUse", "%s is already attached to an instance", vol.ID)
	case vol.State != Available:
		return fail("IncorrectState", "%s is not 'available'.", vol.ID)
	case rec.State != Running && rec.State != Stopped:
		return fail("IncorrectState", "Instance '%s' is not 'running'.", rec.ID)
	case taken:
		return fail("InvalidParameterValue",
			"Invalid value '%s' for unixDevice. Attachment point %s is already in use", device, device)
	case !dataDevice.MatchString(device):
		return fail("InvalidParameterValue",
			"Value (%s) for parameter device is invalid. It is not a valid EBS device name.", device)
	}
	return nil
}

// modifyVolume serves only a change of size.
func (s *Server) modifyVolume(f form) (markup, *apiError) {
	id := f.get("VolumeId")
	sizeGiB := f.number("Size")
	if err := s.allowOn("ModifyVolume", id); err != nil {
		return "", err
	}
	if f.dryRun() {
		return "", errDryRun
	}
	vol := s.listedVolume(id)
	if vol == nil {
		return "", errNoVolume(id)
	}
	if err := cmp.Or(checkResize(vol, sizeGiB), checkSize(vol.Type, sizeGiB)); err != nil {
		return "", err
	}

	reply := element("volumeModification",
		field("volumeId", id),
		field("modificationState", "modifying"),
		field("originalSize", vol.SizeGiB),
		field("targetSize", sizeGiB),
	)
	vol.resizing = true
	vol.resized = append(vol.resized, time.Now())
	s.after(s.volumeTimes.Resize, func() {
		vol.resizing = false
		vol.SizeGiB = sizeGiB
		s.publishVolume(vol)
	})
	return reply, nil
}

func checkResize(vol *volumeRecord, sizeGiB int) *apiError {
	today := lo.CountBy(vol.resized, func(began time.Time) bool { return time.Since(began) < 24*time.Hour })
	switch {
	case vol.State != Available && vol.State != InUse:
		return fail("IncorrectState", "%s is '%s'.", vol.ID, vol.State)
	case sizeGiB < vol.SizeGiB:
		return fail("InvalidParameterValue", "New size cannot be smaller than existing size")
	case vol.resizing:
		return fail("IncorrectModificationState", "Cannot modify volume %s in modification state MODIFYING.", vol.ID)
	case today >= resizesPerDay:
		return fail("VolumeModificationRateExceeded", "You've reached the maximum modification rate per volume limit.")
	}
	return nil
}

func (s *Server) describeVolumes(f form) (markup, *apiError) {
	ids, now := f.strings("VolumeId"), time.Now()
	if len(ids) > 0 && f.get("MaxResults") != "" {
		return "", fail("InvalidParameterCombination",
			"The parameter volumeSet cannot be used with the parameter maxResults")
	}
	var shown []Volume
	for _, vol := range s.volumes {
		view := vol.visible(now)
		if view != nil && (len(ids) == 0 || slices.Contains(ids, vol.ID)) {
			shown = append(shown, view.Volume)
		}
	}
	for _, id := range ids {
		if !slices.ContainsFunc(shown, func(v Volume) bool { return v.ID == id }) {
			return "", errNoVolume(id)
		}
	}
	return listing[Volume]{
		set:   "volumeSet",
		items: shown,
		filters: map[string]func(Volume) []string{
			"volume-id":              func(v Volume) []string { return []string{v.ID} },
			"status":                 func(v Volume) []string { return []string{v.State} },
			"availability-zone":      func(v Volume) []string { return []string{v.Zone} },
			"attachment.instance-id": func(v Volume) []string { return lo.Compact([]string{v.Attachment.Instance}) },
		},
		tags:   func(v Volume) map[string]string { return v.Tags },
		render: Volume.render,
	}.reply(s, f)
}

func (v Volume) render() markup {
	attachments := lo.Compact([]Attachment{v.Attachment})
	return join(
		field("volumeId", v.ID),
		field("availabilityZone", v.Zone),
		field("status", v.State),
		timestamp("createTime", v.Created),
		field("volumeType", v.Type),
		field("size", v.SizeGiB),
		when(v.IOPS > 0, field("iops", v.IOPS)),
		when(v.Throughput > 0, field("throughput", v.Throughput)),
		field("encrypted", v.Encrypted),
		field("kmsKeyId", v.KMSKey),
		set("attachmentSet", attachments, func(a Attachment) markup { return a.render(v.ID) }),
		tagSet(v.Tags),
	)
}

func (a Attachment) render(volumeID string) markup {
	return join(
		field("volumeId", volumeID),
		field("instanceId", a.Instance),
		field("device", a.Device),
		field("status", a.State),
		timestamp("attachTime", a.Since),
		field("deleteOnTermination", a.DeleteOnTermination),
	)
}
