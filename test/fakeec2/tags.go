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
		tooLong := utf8.RuneCountInString(key) > maxKeyLength || utf8.RuneCountInString(value) > maxValueLength
		if key == "" || repeated || strings.HasPrefix(key, "aws:") || tooLong {
			return nil, fail("InvalidParameterValue",
				"The tag with key '%s' is empty, repeated, reserved or too long.", key)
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

// checkKeys refuses a key that the metadata service cannot serve, if the instance reads its tags from there.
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
	rec := s.listed(id)
	if rec != nil {
		return rec.Tags
	}
	vol := s.listedVolume(id)
	if vol != nil {
		return vol.Tags
	}
	t, err := s.find(id, "")
	if err == nil {
		return t.tags
	}
	return nil
}

// createTags tags all of the resources, or none.
func (s *Server) createTags(f form) (markup, *apiError) {
	ids := f.strings("ResourceId")
	tags, err := parseTags(f)
	if err := cmp.Or(err, checkBatch(ids)); err != nil {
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
		if rec := s.byID[id]; rec != nil {
			s.publish(rec)
		} else if strings.HasPrefix(id, "vol-") {
			s.publishVolume(s.volumeRecord(id))
		}
	}
	return field("return", true), nil
}

func (s *Server) checkTaggable(id string, tags map[string]string) *apiError {
	existing := s.tagsOf(id)
	switch {
	case existing != nil:
		readsTags := s.byID[id] != nil && s.byID[id].readsTags
		return cmp.Or(checkTagCount(merge(existing, tags)), checkKeys(tags, readsTags))
	case strings.HasPrefix(id, "vol-"):
		return errNoVolume(id)
	}
	return fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}
