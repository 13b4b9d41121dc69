package spec

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	nomadsdk "github.com/hashicorp/nomad-autoscaler/sdk/helper/nomad"
	"github.com/hashicorp/nomad/api"
)

// Connection is the agent's target block: how to reach Nomad and EC2.
type Connection struct {
	Nomad api.Config
	AWS   AWS
	// InstanceRole and Protection are aws-asg's aws_credential_provider and scale_in_protection.
	// They apply only to Auto Scaling groups.
	InstanceRole, Protection bool
	// MetricsAddress is where to serve the gauges, or "".
	MetricsAddress string
}

// AWS is how to reach EC2. The AWS SDK's defaults apply to an empty field.
type AWS struct {
	Region, AccessKeyID, SecretAccessKey, SessionToken, RoleARN string
}

// companion is a key that works only if the key that it needs is set too.
type companion struct{ key, needs string }

func missingCompanions(config map[string]string, pairs []companion) (mistakes []error) {
	for _, pair := range pairs {
		if isSet(config, pair.key) && !isSet(config, pair.needs) {
			mistakes = append(mistakes,
				fmt.Errorf("%s is missing or empty, but %s is set; set both or neither", pair.needs, pair.key))
		}
	}
	return mistakes
}

var connectionCompanions = []companion{
	{keyAccessKeyID, keySecretKey},
	{keySecretKey, keyAccessKeyID},
	{keySessionToken, keyAccessKeyID},
	{keyClientCert, keyClientKey},
	{keyClientKey, keyClientCert},
}

// ParseConnection reads the agent's target block for a pool of the plugin's own. The error
// holds every mistake in the block; see Causes.
func ParseConnection(config map[string]string) (c Connection, warnings []string, err error) {
	return ParseConnectionFor(config, false)
}

// ParseConnectionFor is ParseConnection for a pool that may be an Auto Scaling group.
func ParseConnectionFor(config map[string]string, group bool) (c Connection, warnings []string, err error) {
	c.Nomad.TLSConfig = &api.TLSConfig{}
	warnings, mistakes := read(config, c.keys(), nil, group)
	mistakes = append(mistakes, missingCompanions(config, connectionCompanions)...)
	if len(mistakes) > 0 {
		return Connection{}, warnings, Combine(mistakes)
	}
	return c, warnings, nil
}

// MetricsAddressIn returns the metrics_address of an agent's target block, which may have mistakes.
func MetricsAddressIn(config map[string]string) string { return tidy(config[keyMetricsAddress]) }

var (
	// regionPattern also matches a zone, whose letter is its second group.
	regionPattern = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-\d+)([a-z]?)$`)
	rolePattern   = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[!-~]+$`)
)

func region(value string) (string, error) {
	match := regionPattern.FindStringSubmatch(strings.ToLower(value))
	switch {
	case match == nil:
		return "", errors.New(`not a region; write its code, such as "eu-west-1"`)
	case match[2] != "":
		return "", fmt.Errorf("that is a zone; write %s", quote(match[1]))
	}
	return match[1], nil
}

func roleARN(value string) (string, error) {
	if !rolePattern.MatchString(value) {
		return "", errors.New(`not the ARN of a role; write it like "arn:aws:iam::123456789012:role/autoscaler"`)
	}
	return value, nil
}

func credentialProvider(value string) (bool, error) {
	if !strings.EqualFold(value, "ec2_role") {
		return false, errors.New(`write "ec2_role", or remove the key`)
	}
	return true, nil
}

func listenAddress(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	number, _ := strconv.ParseUint(port, 10, 16)
	validPort := number != 0 && strconv.FormatUint(number, 10) == port
	if err != nil || !validPort || strings.ContainsAny(value, "/ ") {
		return "", errors.New("not an address and a port; " +
			`write it like "127.0.0.1:9464", or ":9464" for every address`)
	}
	return text(value)
}

func address(value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || !slices.Contains([]string{"http", "https", "unix"}, u.Scheme) || u.Host+u.Path == "" {
		return "", errors.New("not a URL; " +
			`write it like "https://nomad.example.com:4646" or "unix:///secrets/api.sock"`)
	}
	return value, nil
}

func path(value string) (string, error) {
	if strings.Contains(value, "-----BEGIN") {
		return "", errors.New("holds a certificate or key itself; save it in a file, and write the file's path")
	}
	return text(value)
}

func basicAuth(value string) (*api.HttpBasicAuth, error) {
	return nomadsdk.HTTPAuthFromString(value), nil
}
