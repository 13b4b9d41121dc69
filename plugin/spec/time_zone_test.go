package spec

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func windowIn(zone, starts, length string) map[string]string {
	return policy(keyWindow, starts, keyWindowLength, length, keyWindowTimeZone, zone)
}

func TestAWindowFollowsTheClocksOfItsTimeZone(t *testing.T) {
	// In 2030 Berlin skips 02:00 to 03:00 on 31 March, and repeats that hour on 27 October.
	s := mustParse(t, windowIn("Europe/Berlin", "30 2 * * *", "20m"))
	for name, c := range map[string]struct{ now, opens string }{
		"winter":                       {"2030-01-10 00:00:00", "2030-01-10 01:30:00"},
		"summer":                       {"2030-07-10 00:00:00", "2030-07-10 00:30:00"},
		"before the skipped hour":      {"2030-03-30 12:00:00", "2030-03-31 01:00:00"},
		"just after the jump":          {"2030-03-31 01:19:00", "2030-03-31 01:00:00"},
		"after the skipped hour":       {"2030-03-31 01:20:00", "2030-04-01 00:30:00"},
		"before the repeated hour":     {"2030-10-26 12:00:00", "2030-10-27 00:30:00"},
		"the first 02:40":              {"2030-10-27 00:40:00", "2030-10-27 00:30:00"},
		"the second 02:40 is not open": {"2030-10-27 01:40:00", "2030-10-28 01:30:00"},
	} {
		opens, closes := s.WindowAt(lo.Must(time.Parse(time.DateTime, c.now)))
		assert.Equal(t, c.opens, opens.Format(time.DateTime), name)
		assert.Equal(t, 20*time.Minute, closes.Sub(opens), name)
	}
}

func TestADailyWindowOpensOnceOnEveryDayOfTheYear(t *testing.T) {
	// Santiago and Havana change their clocks at midnight, and Lord Howe by half an hour.
	zones := []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"}
	for _, zone := range zones {
		location := lo.Must(time.LoadLocation(zone))
		for _, starts := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "30 23 * * *"} {
			s := mustParse(t, windowIn(zone, starts, "10m"))
			now := time.Date(2031, 12, 31, 23, 59, 0, 0, location)
			for yearDay := 1; yearDay <= 366; yearDay++ {
				opens, closes := s.WindowAt(now)
				require.Equal(t, yearDay, opens.In(location).YearDay(), "%s in %s after %s", starts, zone, now)
				now = closes
			}
		}
	}
}

func TestATimeZoneIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"": "UTC", "utc": "UTC", " europe/berlin ": "Europe/Berlin", "AMERICA/NEW YORK": "America/New_York",
		"America/Port-au-Prince": "America/Port-au-Prince",
	} {
		// A file system that ignores case finds a zone under any spelling.
		assert.Regexp(t, "(?i)^"+want+"$", mustParse(t, windowIn(typed, "0 2 * * *", "1h")).WindowTimeZone)
	}
}

func TestABadTimeZoneNamesItsFix(t *testing.T) {
	for typed, cause := range map[string]string{
		"Berlin": "no time zone has that name", "+02:00": "no time zone has that name", "Europe": "case matter",
		"Local": "the local zone differs", "local": "the local zone differs", "localtime": "the local zone differs",
	} {
		_, _, err := Parse(windowIn(typed, "0 2 * * *", "1h"))
		assert.ErrorContains(t, err, `replace_window_time_zone = "`+typed+`": `)
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, `write an IANA name such as "Europe/Berlin"`)
	}
	_, _, err := Parse(windowIn("Europe/Berlin", "", ""))
	assert.ErrorContains(t, err, "replace_window is missing")
}
