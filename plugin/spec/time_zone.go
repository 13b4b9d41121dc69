package spec

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The agent's host or container may have no zone database.
)

// locations caches each *time.Location by its name. Parse fills it, so that planning reads no file.
var locations sync.Map

func loadLocation(name string) (*time.Location, error) {
	cached, _ := locations.Load(name)
	if location, ok := cached.(*time.Location); ok {
		return location, nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	locations.Store(name, location)
	return location, nil
}

var firstLetter = regexp.MustCompile(`(^|[/_-])[a-z]`)

// timeZone reads an IANA name, and returns it as the zone database spells it.
func timeZone(value string) (string, error) {
	const example = `write an IANA name such as "Europe/Berlin", "America/New_York" or "UTC"`
	lower := strings.ToLower(strings.ReplaceAll(value, " ", "_"))
	if lower == "local" || lower == "localtime" {
		return "", errors.New("the local zone differs between the agent's host and yours; " + example)
	}
	capitalized := firstLetter.ReplaceAllStringFunc(lower, strings.ToUpper)
	for _, name := range []string{value, capitalized, strings.ToUpper(lower)} {
		_, err := loadLocation(name)
		if err == nil {
			return name, nil
		}
	}
	return "", errors.New("no time zone has that name, in which upper and lower case matter; " + example)
}

// wallClock returns what a location's clocks show at an instant, as a time in UTC.
func wallClock(instant time.Time, location *time.Location) time.Time {
	return instant.UTC().Add(offsetAt(instant, location))
}

func offsetAt(instant time.Time, location *time.Location) time.Duration {
	_, seconds := instant.In(location).Zone()
	return time.Duration(seconds) * time.Second
}

// firstInstant returns when a location's clocks first reach a time. For a time that they skip, that is
// the instant at which they jump. time.Date does not promise which instant it picks in either case.
func firstInstant(wall time.Time, location *time.Location) time.Time {
	byOldOffset := wall.Add(-offsetAt(wall.Add(-day), location))
	byNewOffset := wall.Add(-offsetAt(wall.Add(day), location))
	for _, instant := range []time.Time{byOldOffset, byNewOffset} {
		if wallClock(instant, location).Equal(wall) {
			return instant
		}
	}
	jump, _ := byOldOffset.In(location).ZoneBounds()
	return jump.UTC()
}
