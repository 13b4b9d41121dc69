package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"aws-ec2/scaleutils"
)

const (
	// MaxCount is the largest number of instances that may be asked for.
	MaxCount = 10000

	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// text reads a value that may be anything printable.
func text(value string) (string, error) {
	if !isPrintable(value) {
		return "", errors.New("holds a line break or an invisible character; remove it")
	}
	return value, nil
}

func isPrintable(value string) bool {
	return utf8.ValidString(value) && !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func splitAtCommasAndLines(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == '\n' })
}

// gibUnit matches a unit and the character after it. That may not be a digit, or "1g6" would be read as 16.
var gibUnit = regexp.MustCompile(`(?i)\s*(?:gib|gb|gi|g)(\D|$)`)

// withoutGiB strips the unit from each size in a value such as "100 GiB" or "8G-64G".
func withoutGiB(value string) string { return gibUnit.ReplaceAllString(value, "$1") }

var errNotBoolean = errors.New(`write "true" or "false"`)

func boolean(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, errNotBoolean
}

// strictBoolean accepts only what the agent's own reading of a flag does.
func strictBoolean(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, errNotBoolean
	}
	return on, nil
}

// dryRun refuses values such as "True" and "yes". The agent takes only the exact text "true" for a dry run.
func dryRun(value string) (bool, error) {
	if value == "true" {
		return true, nil
	}
	on, err := boolean(cmp.Or(tidy(value), "false"))
	if on || err != nil {
		return false, errors.New(`the agent would scale for real; write exactly dry-run = "true", or "false"`)
	}
	return false, nil
}

// Count reads a number of instances.
func Count(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 || n > MaxCount {
		return 0, fmt.Errorf("write a whole number from 0 to %d", MaxCount)
	}
	return n, nil
}

func amount(value string) (Amount, error) {
	number, percent := strings.CutSuffix(value, "%")
	n, err := Count(strings.TrimSpace(number))
	if err != nil || (percent && n > 100) {
		return Amount{}, fmt.Errorf(`write a count from 0 to %d, or a share from "0%%" to "100%%"`, MaxCount)
	}
	return Amount{Number: n, Percent: percent}, nil
}

var (
	bareNumber = regexp.MustCompile(`^[1-9]\d{0,8}$`)
	// leadingDays splits off the unit that Go's durations lack.
	leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)
	// unitGap matches the spaces beside a unit. A space between two digits stays, and is a mistake.
	unitGap = regexp.MustCompile(` *([a-z]+) *`)
)

func duration(value string) (time.Duration, error) {
	if bareNumber.MatchString(value) {
		return 0, fmt.Errorf("missing a unit; "+
			`write "%[1]ss" for seconds, "%[1]sm" for minutes or "%[1]sh" for hours`, value)
	}
	value = unitGap.ReplaceAllString(strings.ToLower(value), "$1")
	days := 0
	match := leadingDays.FindStringSubmatch(value)
	if match != nil {
		days, _ = strconv.Atoi(match[1]) // The pattern admits only digits.
		value = cmp.Or(match[2], "0")
	}
	rest, err := time.ParseDuration(value)
	switch {
	case err != nil:
		return 0, errors.New(`not a duration; write it like "90s", "15m", "1h30m" or "7d"`)
	case rest < 0 || rest > maxDuration-time.Duration(days)*day:
		return 0, fmt.Errorf(`out of range; write a duration from "0" to "%dd"`, maxDuration/day)
	}
	return time.Duration(days)*day + rest, nil
}

// age reads a duration that is usually long, so that "1M" may have been meant as a month.
func age(value string) (time.Duration, error) {
	if strings.HasSuffix(value, "M") {
		return 0, errors.New(`"M" could be months or minutes; write "30d" for a month`)
	}
	return duration(value)
}

func selector(value string) (scaleutils.Selector, error) {
	chosen := scaleutils.Selector(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(value)))
	if slices.Contains(scaleutils.Selectors(), chosen) {
		return chosen, nil
	}
	names := lo.Map(scaleutils.Selectors(), func(s scaleutils.Selector, _ int) string { return string(s) })
	return "", fmt.Errorf("write one of %s", strings.Join(names, ", "))
}

// optional wraps a reader for a field that stays nil while its key is not set.
func optional[T any](reader func(string) (T, error)) func(string) (*T, error) {
	return func(value string) (*T, error) {
		read, err := reader(value)
		return &read, err
	}
}

// between returns a reader of whole numbers within bounds.
func between(least, most int) func(string) (int, error) {
	return func(value string) (int, error) {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("write a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

const (
	maxVCPULimit = 1_000_000
	// maxJobPriority is the highest that a Nomad server can be set to allow.
	maxJobPriority = 32_766
)

var plainDecimal = regexp.MustCompile(`^\$?\s*(\d{1,9}(\.\d*)?|\.\d+)$`)

// hourlyCost takes no comma, which may stand for thousands or for the decimal point.
func hourlyCost(value string) (float64, error) {
	number := lo.NthOrEmpty(plainDecimal.FindStringSubmatch(value), 1)
	cost, _ := strconv.ParseFloat(number, 64)
	if cost <= 0 {
		return 0, errors.New("write an amount above 0 in the currency of AWS's prices, " +
			`with a point and no comma, such as "12.50"`)
	}
	return cost, nil
}
