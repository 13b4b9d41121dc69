package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWindowIsOpenFromItsStartForItsDuration(t *testing.T) {
	s := mustParse(t, policy(keyWindow, " 0  23 * * sat ", keyWindowLength, "2h"))
	opens := time.Date(2030, 1, 5, 23, 0, 0, 0, time.UTC)
	for after, want := range map[time.Duration]time.Time{
		-time.Second:      opens,
		0:                 opens,
		119 * time.Minute: opens,
		2 * time.Hour:     opens.AddDate(0, 0, 7),
	} {
		from, to := s.WindowAt(opens.Add(after).In(time.FixedZone("", 9*3600)))
		assert.Equal(t, []time.Time{want, want.Add(2 * time.Hour)}, []time.Time{from, to}, after)
	}
	overlapping := mustParse(t, policy(keyWindow, "0 2-5 * * SAT", keyWindowLength, "2h"))
	_, closes := overlapping.WindowAt(opens.Add(-20 * time.Hour))
	assert.Equal(t, opens.Add(-16*time.Hour), closes, "windows that overlap are one")
}

func TestABadWindowNamesItsFix(t *testing.T) {
	for want, values := range map[string][2]string{
		"not five fields":                    {"@daily", "1h"},
		"not a cron expression":              {"0 25 * * *", "1h"},
		"never comes":                        {"0 0 30 2 *", "1h"},
		"NOV-FEB wraps":                      {"0 2 * NOV-FEB *", "1h"},
		"50-10 wraps":                        {"50-10 2 * * *", "1h"},
		"22-2 wraps":                         {"0 22-2,4 * * *", "1h"},
		"SAT-SUN wraps":                      {"0 2 * * SAT-SUN", "1h"},
		"1-7 wraps":                          {"0 2 * * 1-7", "1h"},
		"replace_window_duration is missing": {"0 2 * * *", ""},
		"replace_window is missing":          {"", "1h"},
		"too short":                          {"0 2 * * *", "0"},
	} {
		_, _, err := Parse(policy(keyWindow, values[0], keyWindowLength, values[1]))
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatJSONEncodeWritesIsRead(t *testing.T) {
	assert.Equal(t, mustParse(t, policy("aws_subnet_ids", "subnet-a,subnet-b", "aws_tags", "a=1,b=2")),
		mustParse(t, policy("aws_subnet_ids", `["subnet-a","subnet-b"]`, "aws_tags", `{"b":"2","a":"1"}`)))
}

func TestMaxCountPointsToMax(t *testing.T) {
	_, _, err := Parse(policy("max_count", "5"))
	assert.ErrorContains(t, err, "set max in the scaling block")
}
