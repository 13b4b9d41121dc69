package fakeec2

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxBatch       = 1000
	maxTags        = 50
	maxKeyLength   = 128
	maxValueLength = 256
)

func parseTags(f form) (map[string]string, *apiError) {
	tags := map[string]string{}
	for _, tag := range f.structs("Tag") {
		key, value := tag.get("Key"), tag.get("Value")
		_, repeated := tags[key]
		if key == "" || repeated || strings.HasPrefix(key, "aws:") ||
			utf8.RuneCountInString(key) > maxKeyLength || utf8.RuneCountInString(value) > maxValueLength {
			return nil, fail(
				"InvalidParameterValue",
				"The tag with key '%s' is empty, repeated, reserved or too long.",
				key,
			)
		}
		tags[key] = value
	}
	return tags, checkTagCount(tags)
}

func checkTagCount(tags map[string]string) *apiError {
	count := 0
	for key := range tags {
		if !strings.HasPrefix(key, "aws:") {
			count++
		}
	}
	if count > maxTags {
		return fail("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
	}
	return nil
}

var metadataKey = regexp.MustCompile(`^[0-9a-zA-Z\-_+=,.@:]+$`)

// checkKeys applies the rule for instances that can read their tags.
func checkKeys(tags map[string]string, readsTags bool) *apiError {
	for key := range tags {
		if readsTags && !metadataKey.MatchString(key) {
			return fail("InvalidParameterValue", "'%s' is not a valid tag key.", key)
		}
	}
	return nil
}

// parseTagSpecifications returns a launch's tags by resource type.
func parseTagSpecifications(f form) (map[string]map[string]string, *apiError) {
	byResource := map[string]map[string]string{}
	for _, specification := range f.structs("TagSpecification") {
		tags, err := parseTags(specification)
		if err != nil {
			return nil, err
		}
		byResource[specification.get("ResourceType")] = tags
	}
	return byResource, nil
}

func checkBatch(ids []string) *apiError {
	if len(ids) == 0 || len(ids) > maxBatch {
		return fail("InvalidParameterCombination", "A request must name from 1 to %d resources.", maxBatch)
	}
	return nil
}

// tagsOf returns the tags of an instance, volume or launch template that calls can find, or nil.
func (s *Server) tagsOf(id string) map[string]string {
	if m := s.listed(id); m != nil {
		return m.Tags
	}
	if d := s.listedDisk(id); d != nil {
		return d.Tags
	}
	if t, err := s.find(id, ""); err == nil {
		return t.tags
	}
	return nil
}

// createTags tags all of the resources, or none.
func (s *Server) createTags(f form) (markup, *apiError) {
	ids := f.strings("ResourceId")
	tags, err := parseTags(f)
	if err = cmp.Or(err, checkBatch(ids)); err != nil {
		return "", err
	}
	for _, id := range ids {
		if err := cmp.Or(s.allowOn("CreateTags", id), s.checkTaggable(id, tags)); err != nil {
			return "", err
		}
	}
	if f.dryRun() {
		return "", errDryRun
	}
	for _, id := range ids {
		maps.Copy(s.tagsOf(id), tags)
		if m := s.byID[id]; m != nil {
			s.publish(m)
		} else if strings.HasPrefix(id, "vol-") {
			s.publishDisk(s.disk(id))
		}
	}
	return field("return", true), nil
}

func (s *Server) checkTaggable(id string, tags map[string]string) *apiError {
	switch existing := s.tagsOf(id); {
	case existing != nil:
		return cmp.Or(checkTagCount(merge(existing, tags)), checkKeys(tags, s.byID[id] != nil && s.byID[id].readsTags))
	case strings.HasPrefix(id, "vol-"):
		return errNoVolume(id)
	}
	return fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}

// terminateInstances terminates nothing if an ID is bad. A protected instance
// fails the call and spares its zone, while those in other zones still end.
func (s *Server) terminateInstances(f form) (markup, *apiError) {
	ids := f.strings("InstanceId")
	err := checkBatch(ids)
	for _, id := range ids {
		err = cmp.Or(err, s.allowOn("TerminateInstances", id))
	}
	batch, unknown := s.lookUp(ids)
	switch {
	case err != nil || unknown != nil:
		return "", cmp.Or(err, unknown)
	case f.dryRun():
		return "", errDryRun
	case !s.draw(bucketTerminated, len(batch)):
		return "", errThrottled
	}
	spared := map[string]bool{}
	for _, m := range batch {
		if (m.Protected || m.StopProtected) && m.Live() {
			spared[m.Zone] = true
			err = fail(
				"OperationNotPermitted",
				"The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.",
				m.ID,
			)
		}
	}
	return set("instancesSet", batch, func(m *machine) markup {
		previous := m.State
		if !spared[m.Zone] {
			s.terminate(m, byUser)
		}
		return field("instanceId", m.ID) + renderState("previousState", previous) + renderState("currentState", m.State)
	}), err
}
