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
	for want, keys := range map[string][]string{
		`"web/app=3" is not valid here; write it like "default/web/app=3"`: {keySpareFor, "web/app=3"},
		`"default/web/app" is not valid here`:                              {keySpareFor, "default/web/app"},
		`"default/web/app=-1" is not valid here`:                           {keySpareFor, "default/web/app=-1"},
		`"a/b/c=1 a/d/c=2" is not valid here`:                              {keySpareFor, "a/b/c=1 a/d/c=2"},
		`asks for too many; write at most 1000`:                            {keySpareFor, "default/web/app=1001"},
		`"a/b/c" is there twice`:                                           {keySpareFor, "a/b/c=1,a/b/c=2"},
		`list at most 20 task groups`:                                      {keySpareFor, strings.Repeat("a/b/c=1,", 21)},
		`a stateful pool has one member for each allocation`:               {keySpareFor, "a/b/c=1", keyVolumeSize, "10"},
	} {
		_, _, err := Parse(policy(keys...))
		assert.ErrorContains(t, err, want)
	}
}
