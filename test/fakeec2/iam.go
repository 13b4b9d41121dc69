package fakeec2

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
)

// Account is the account of every ARN.
const Account = "123456789012"

// statement is an IAM statement that allows something. Each value is a list.
type statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        map[string]map[string][]string
}

// access is what one call does to one resource, with the condition keys that hold.
type access struct {
	action, resource string
	keys             map[string]string
}

// EnforcePolicies has EC2 allow only what the IAM policies do, in place of any earlier ones.
// It panics on a part of IAM's language that it cannot judge.
func (s *Server) EnforcePolicies(documents ...[]byte) {
	defer s.lock()()
	s.policy = nil
	for _, document := range documents {
		var policy struct {
			Version   string
			Statement []statement
		}
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&policy); err != nil {
			panic("fakeec2: " + err.Error())
		}
		s.policy = append(s.policy, policy.Statement...)
	}
}

// allow returns the refusal of the first access that Deny or the policies forbid.
func (s *Server) allow(accesses ...access) *apiError {
	for _, a := range accesses {
		if err := s.authorize(strings.TrimPrefix(a.action, "ec2:")); err != nil {
			return err
		}
		if s.policy != nil && !slices.ContainsFunc(s.policy, a.allowedBy) {
			return unauthorized(a.action + " on resource: " + a.resource)
		}
	}
	return nil
}

// allowElsewhere is allow for a service other than EC2, which has another code for a refusal.
func (s *Server) allowElsewhere(service, action, resource string) *apiError {
	if s.authorize(action) != nil || s.allow(access{action: service + ":" + action, resource: resource}) != nil {
		return fail("AccessDenied", "The caller is not authorized to perform: %s:%s", service, action)
	}
	return nil
}

func (a access) allowedBy(st statement) bool {
	if st.Effect != "Allow" {
		panic("fakeec2: cannot judge the effect " + st.Effect)
	}
	allowed := like(st.Action, a.action) && like(st.Resource, a.resource)
	for operator, conditions := range st.Condition {
		for key, wanted := range conditions {
			value, present := a.keys[key]
			allowed = allowed && present && holds(operator, wanted, value)
		}
	}
	return allowed
}

func holds(operator string, wanted []string, value string) bool {
	switch operator {
	case "StringLike":
		return like(wanted, value)
	case "StringEquals", "Bool":
		return slices.Contains(wanted, value)
	}
	panic("fakeec2: cannot judge the operator " + operator)
}

// compiled caches the patterns of the policies, because a fleet is checked against each once for every override.
var compiled sync.Map

func like(patterns []string, value string) bool {
	key := strings.Join(patterns, "\n")
	stored, _ := compiled.Load(key)
	pattern, known := stored.(*regexp.Regexp)
	if !known {
		pattern = wildcards(patterns)
		compiled.Store(key, pattern)
	}
	return pattern.MatchString(value)
}

func (s *Server) arn(service, resource string) string {
	return strings.Join([]string{"arn", s.partition(), service, s.Region(), Account, resource}, ":")
}

func (s *Server) partition() string {
	switch {
	case strings.HasPrefix(s.Region(), "cn-"):
		return "aws-cn"
	case strings.HasPrefix(s.Region(), "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// domain returns the suffix of the partition's service names.
func (s *Server) domain() string {
	return lo.Ternary(s.partition() == "aws-cn", "amazonaws.com.cn", "amazonaws.com")
}

func tagKeys(prefix string, tags map[string]string) map[string]string {
	keys := map[string]string{}
	for key, value := range tags {
		keys[prefix+key] = value
	}
	return keys
}

// allowOn checks a call on an instance, a volume or a launch template. An unknown resource has no tags to match.
func (s *Server) allowOn(action, id string) *apiError {
	kind := "instance/"
	if strings.HasPrefix(id, "vol-") {
		kind = "volume/"
	} else if strings.HasPrefix(id, "lt-") {
		kind = "launch-template/"
	}
	return s.allow(access{"ec2:" + action, s.arn("ec2", kind+id), tagKeys("aws:ResourceTag/", s.tagsOf(id))})
}

// allowLaunch checks CreateFleet or RunInstances on every resource that the call creates or uses.
func (s *Server) allowLaunch(action string, v version, offer Where, tags map[string]map[string]string) *apiError {
	created := []string{"instance", "volume", "fleet"}
	used := []string{"launch-template/" + v.id, "subnet/" + offer.Subnet}
	image := "arn:" + s.partition() + ":ec2:" + s.Region() + "::image/ami-0"
	accesses := []access{{action: "ec2:" + action, resource: image}}
	if action == "RunInstances" {
		created = []string{"instance", "volume", "network-interface"}
		used = append(used, "security-group/sg-0")
		if v.PlacementGroup != "" {
			used = append(used, "placement-group/"+v.PlacementGroup)
		}
		if v.Reservation != "" {
			used = append(used, "capacity-reservation/"+v.Reservation)
		}
		if offer.Market == Spot {
			created = append(created, "spot-instances-request")
		}
		if v.Role != "" {
			role := "arn:" + s.partition() + ":iam::" + Account + ":role/" + v.Role
			keys := map[string]string{"iam:PassedToService": "ec2." + s.domain()}
			accesses = append(accesses, access{"iam:PassRole", role, keys})
		}
	}
	for _, resource := range used {
		accesses = append(accesses, access{action: "ec2:" + action, resource: s.arn("ec2", resource)})
	}
	for _, kind := range created {
		resource := s.arn("ec2", kind+"/*")
		all := merge(v.Tags[kind], tags[kind])
		accesses = append(accesses, access{"ec2:" + action, resource, tagKeys("aws:RequestTag/", all)})
		if (len(all) > 0 && action == "RunInstances") || kind == "fleet" {
			keys := map[string]string{"ec2:CreateAction": action}
			accesses = append(accesses, access{"ec2:CreateTags", resource, keys})
		}
	}
	return s.allow(accesses...)
}

// allowImage checks the rights to read the SSM parameter, if the template takes its image from one.
func (s *Server) allowImage(v version) *apiError {
	name, isParameter := strings.CutPrefix(v.Image, SSMPrefix)
	if !isParameter {
		return nil
	}
	parameter := s.arn("ssm", "parameter/"+strings.TrimPrefix(name, "/"))
	if strings.HasPrefix(name, "/aws/") {
		// The ARN of a public parameter names no account.
		parameter = strings.Replace(parameter, Account, "", 1)
	}
	err := s.allow(
		access{action: "ssm:GetParameters", resource: parameter},
		access{action: "ssm:GetParameter", resource: parameter},
	)
	if err != nil {
		return fail("SsmAccessDenied", "Access denied to SSM.")
	}
	return nil
}

// canUseKey reports whether the caller may encrypt volumes. EC2 finds out only once it has accepted a launch.
func (s *Server) canUseKey(key string) bool {
	keys := map[string]string{
		"kms:ViaService":            "ec2." + s.Region() + "." + s.domain(),
		"kms:GrantIsForAWSResource": "true",
	}
	actions := []string{
		"CreateGrant", "Decrypt", "DescribeKey", "GenerateDataKeyWithoutPlaintext", "ReEncryptFrom", "ReEncryptTo",
	}
	return key == "" || lo.EveryBy(actions, func(action string) bool {
		return s.allow(access{"kms:" + action, s.arn("kms", "key/"+key), keys}) == nil
	})
}
