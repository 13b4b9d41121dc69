package spec

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAListOfNamesNeedsNoMatching(t *testing.T) {
	assert.False(t, mustParse(t, policy(keyTypes, "m5.large,c5.large")).ByPattern())
	assert.True(t, mustParse(t, policy(keyTypes, "m5.large, C7I.*")).ByPattern())
	assert.True(t, mustParse(t, policy(keyTypes, "m5.large", keyExcludedTypes, "*.metal")).ByPattern())
	assert.Equal(t, []string{"*"}, mustParse(t, policy(keyVCPUs, "4")).Patterns())
}

func TestARangeIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]Range{
		"8": {8, 8}, "8-64": {8, 64}, " 8 - 64 ": {8, 64}, "8–64": {8, 64}, "8..64": {8, 64}, "8 to 64": {8, 64},
		"8GiB-64GiB": {8, 64}, "0.5-2 GB": {0.5, 2}, "0-4": {0, 4}, "8-": {8, math.Inf(1)}, "8+": {8, math.Inf(1)},
	} {
		assert.Equal(t, want, mustParse(t, policy(keyMemory, text)).MemoryGiB, text)
	}
}

func TestAMistakeAboutTypesOrLimitsNamesItsKeyAndItsFix(t *testing.T) {
	for want, keys := range map[string][]string{
		`aws_instance_types = "m6i": "m6i" is not valid here`:             {keyTypes, "m6i"},
		`or with patterns like "m7*,c7i.*"`:                               {keyTypes, "m[56].*"},
		`aws_instance_vcpus = "16-2": write a whole number`:               {keyVCPUs, "16-2"},
		`aws_instance_vcpus = "1.5": write a whole number`:                {keyVCPUs, "1.5"},
		`aws_instance_vcpus = "-4": write a whole number`:                 {keyVCPUs, "-4"},
		`aws_instance_vcpus = "4 8": write a whole number`:                {keyVCPUs, "4 8"},
		`aws_instance_vcpus = "2,4": write a whole number`:                {keyVCPUs, "2,4"},
		`aws_instance_memory_gib = "0": write a number of GiB`:            {keyMemory, "0"},
		`aws_instance_memory_gib = "512MiB": write a number of GiB`:       {keyMemory, "512MiB"},
		`aws_excluded_instance_types = "t*": there is nothing to exclude`: {keyExcludedTypes, "t*"},
		`any match may become a member of a stateful pool`:                {keyTypes, "r7*", keyVolumeSize, "10"},
		`max_vcpus = "0": write a whole number from 1`:                    {"max_vcpus", "0"},
		`max_hourly_cost = "1,50": write an amount above 0`:               {"max_hourly_cost", "1,50"},
		`max_hourly_cost = "NaN": write an amount above 0`:                {"max_hourly_cost", "NaN"},
		`max_hourly_cost = "0": write an amount above 0`:                  {"max_hourly_cost", "0"},
		`min_job_priority = "high": write a whole number from 1`:          {"min_job_priority", "high"},
	} {
		_, _, err := Parse(policy(keys...))
		assert.ErrorContains(t, err, want)
	}
}
