package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/scaleutils/nomad"
)

func TestSpareForIsReadAsPeopleTypeIt(t *testing.T) {
	entry := func(namespace, job, group string, count int) SpareFor {
		return SpareFor{nomad.TaskGroupID{Job: nomad.JobID{Namespace: namespace, Name: job}, Name: group}, count}
	}
	want := []SpareFor{entry("default", "web", "app", 3), entry("data", "etl/nightly", "My group", 1)}
	for _, value := range []string{
		"default/web/app=3,data/etl/nightly/My group=1",
		" default / web / app = 3 ,\r\n data/etl/nightly/My group=01, ",
		`["default/web/app=3","data/etl/nightly/My group=1"]`,
		"default/web/app=3,default/old/app=0,data/etl/nightly/My group=1",
	} {
		assert.Equal(t, want, mustParse(t, policy(keySpareFor, value)).SpareFor, value)
	}
}

func TestAMistakeInSpareForNamesItsFix(t *testing.T) {
	for value, want := range map[string]string{
		"web/app=3":                    `"web/app=3" is not valid here; write it like "default/web/app=3"`,
		"default/web/app":              `"default/web/app" is not valid here`,
		"default/web/app=-1":           `"default/web/app=-1" is not valid here`,
		"a/b/c=1 a/d/c=2":              `"a/b/c=1 a/d/c=2" is not valid here`,
		"default/web/app=1001":         `asks for too many; write at most 1000`,
		"a/b/c=1,a/b/c=2":              `"a/b/c" is there twice`,
		strings.Repeat("a/b/c=1,", 21): `list at most 20 task groups`,
	} {
		_, _, err := Parse(policy(keySpareFor, value))
		assert.ErrorContains(t, err, want)
	}

}

func TestAStatefulPoolRefusesTheKeysThatItsMetricWouldIgnore(t *testing.T) {
	for key, value := range map[string]string{keySpareFor: "a/b/c=1", "spare_nodes": "2", "min_job_priority": "90"} {
		_, _, err := Parse(policy(key, value, keyVolumeSize, "10"))
		assert.ErrorContains(t, err, key+` = "`+value+`": a stateful pool has`)
	}
}
