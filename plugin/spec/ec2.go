package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	// maxPoolName leaves room for an ordinal within EC2's limit on a tag.
	maxPoolName  = 200
	maxGroupName = 255
	maxSubnets   = 50
	// maxTargetGroups is as many as an Auto Scaling group may have.
	maxTargetGroups = 50
	// maxTags leaves room for the plugin's own among the 50 that EC2 allows.
	maxTags = 37
)

var (
	templatePattern = regexp.MustCompile(`^[a-zA-Z0-9()./_-]{3,128}$`)
	subnetPattern   = regexp.MustCompile(`^subnet-[a-z0-9-]{1,64}$`)
)

func poolName(value string) (string, error) {
	switch {
	case utf8.RuneCountInString(value) > maxPoolName:
		return "", fmt.Errorf("too long; use at most %d characters", maxPoolName)
	case strings.ContainsAny(value, `*?\`):
		return "", errors.New(`EC2 reads *, ? and \ as wildcards, which would match other pools; leave them out`)
	}
	return text(value)
}

func groupName(value string) (string, error) {
	switch {
	case utf8.RuneCountInString(value) > maxGroupName:
		return "", fmt.Errorf("too long; a name has at most %d characters", maxGroupName)
	case strings.HasPrefix(value, "arn:"):
		return "", errors.New("that is an ARN; write the name, which follows its last slash")
	}
	return text(value)
}

func template(value string) (string, error) {
	if !templatePattern.MatchString(value) {
		return "", errors.New(`not a launch template; write its ID, such as "lt-0a1b2c3d4e5f6a7b8", ` +
			"or its name, which has 3 to 128 letters, digits and ( ) . - / _")
	}
	return value, nil
}

func version(value string) (string, error) {
	switch strings.ToLower(strings.TrimPrefix(value, "$")) {
	case "default":
		return "$Default", nil
	case "latest":
		return "$Latest", nil
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < 1 {
		return "", errors.New(`write a version number from 1 up, "$Default" or "$Latest"`)
	}
	return strconv.FormatInt(n, 10), nil
}

func subnets(value string) ([]string, error) {
	return list(strings.ToLower(value), maxSubnets, subnetPattern, `"subnet-0a1b2c3d,subnet-4e5f6a7b"`)
}

var targetGroupPattern = regexp.MustCompile(
	`^arn:[a-z-]+:elasticloadbalancing:[a-z0-9-]+:\d{12}:targetgroup/[A-Za-z0-9-]{1,32}/[0-9a-f]{16}$`)

// targetGroups keeps the case of each group's name, which is part of its ARN.
func targetGroups(value string) ([]string, error) {
	const example = `"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef"`
	return list(value, maxTargetGroups, targetGroupPattern, example)
}

var (
	onDemandSpelling = regexp.MustCompile(`(?i)on[_ ]?demand`)
	marketPattern    = regexp.MustCompile(fmt.Sprintf("^(%s|%s)$", cloud.Spot, cloud.OnDemand))
)

func markets(value string) ([]cloud.Market, error) {
	value = onDemandSpelling.ReplaceAllString(value, string(cloud.OnDemand))
	names, err := list(strings.ToLower(value), 2, marketPattern, `"on-demand", "spot" or "spot,on-demand"`)
	var all []cloud.Market
	for _, name := range names {
		all = append(all, cloud.Market(name))
	}
	return all, err
}

// allocation reports whether the strategy is lowest-price.
func allocation(value string) (bool, error) {
	dropSeparators := strings.NewReplacer("-", "", "_", "", " ", "")
	switch dropSeparators.Replace(strings.ToLower(value)) {
	case "prioritized", "prioritised":
		return false, nil
	case "lowestprice":
		return true, nil
	}
	return false, errors.New(`write "prioritized" or "lowest-price"; spot always goes by price and capacity`)
}

// list reads names in their order, without repeats. It accepts brackets around them,
// since jsonencode writes those, and a list in a Nomad job reaches the plugin as "[a b]".
func list(value string, limit int, pattern *regexp.Regexp, example string) ([]string, error) {
	separator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	var items []string
	// Only a list that opens with a bracket loses its last one, since an item such as "data[0]" has its own.
	if inner, bracketed := strings.CutPrefix(value, "["); bracketed {
		value = strings.TrimSuffix(inner, "]")
	}
	for item := range strings.FieldsFuncSeq(value, separator) {
		item = tidy(item)
		switch {
		case !pattern.MatchString(item):
			return nil, fmt.Errorf("%s is not valid here; write it like %s", quote(item), example)
		case slices.Contains(items, item):
			continue
		case len(items) == limit:
			return nil, fmt.Errorf("too many; list at most %d", limit)
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("the list is empty; write it like %s", example)
	}
	return items, nil
}

// tags reads key=value pairs, and sorts them by key.
func tags(value string) (cloud.Tags, error) {
	var all cloud.Tags
	for _, pair := range tagPairs(value) {
		pair = tidy(pair)
		if pair == "" {
			continue
		}
		t, err := tag(pair)
		if err != nil {
			return nil, err
		}
		earlier, repeated := all.Lookup(t.Key)
		if repeated && earlier != t.Value {
			return nil, fmt.Errorf("the tag %s has two values; keep one", quote(t.Key))
		}
		all = all.With(t)
		if len(all) > maxTags {
			return nil, fmt.Errorf("too many; list at most %d tags", maxTags)
		}
	}
	slices.SortFunc(all, func(a, b cloud.Tag) int { return cmp.Compare(a.Key, b.Key) })
	return all, nil
}

// tagPairs splits the value of aws_tags into key=value pairs. The value may be an object from jsonencode.
func tagPairs(value string) []string {
	var object map[string]string
	if !strings.HasPrefix(value, "{") || json.Unmarshal([]byte(value), &object) != nil {
		return splitAtCommasAndLines(value)
	}
	pairs := lo.MapToSlice(object, func(key, value string) string { return key + "=" + value })
	slices.Sort(pairs)
	return pairs
}

func tag(pair string) (cloud.Tag, error) {
	name, value, found := strings.Cut(pair, "=")
	t := cloud.Tag{Key: tidy(name), Value: tidy(value)}
	lower := strings.ToLower(t.Key)
	switch {
	case !found || t.Key == "":
		return t, fmt.Errorf("%s is not a key=value pair; "+
			`write it like "team=data,env=prod", with no comma in a value`, quote(pair))
	case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, cloud.TagPrefix):
		return t, fmt.Errorf(`the tag %s is reserved; use a key that starts with neither "aws:" nor %q`,
			quote(t.Key), cloud.TagPrefix)
	case utf8.RuneCountInString(t.Key) > cloud.MaxTagKey, utf8.RuneCountInString(t.Value) > cloud.MaxTagValue:
		return t, fmt.Errorf("the tag %s is too long; use at most %d characters in a key and %d in a value",
			quote(t.Key), cloud.MaxTagKey, cloud.MaxTagValue)
	}
	_, err := text(t.Key + t.Value)
	return t, err
}
