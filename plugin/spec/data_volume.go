package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	keyVolumeSize       = "aws_data_volume_size"
	keyVolumeType       = "aws_data_volume_type"
	keyVolumeIOPS       = "aws_data_volume_iops"
	keyVolumeThroughput = "aws_data_volume_throughput"
	keyVolumeKMSKey     = "aws_data_volume_kms_key"
	keyVolumeDevice     = "aws_data_volume_device"

	// These are the widest limits that any type of EBS volume has.
	maxVolumeGiB                             = 65_536
	minVolumeIOPS, maxVolumeIOPS             = 100, 256_000
	minVolumeThroughput, maxVolumeThroughput = 125, 2000
)

// Stateful reports whether each of the pool's ordinals has a data volume.
func (s Spec) Stateful() bool { return s.DataVolume.SizeGiB > 0 }

func volumeSize(value string) (int, error) {
	size, err := strconv.Atoi(withoutGiB(value))
	if err != nil || size < 1 || size > maxVolumeGiB {
		return 0, fmt.Errorf(`write a whole number of GiB from 1 to %d, such as "100"`, maxVolumeGiB)
	}
	return size, nil
}

var volumeTypes = []string{"gp3", "gp2", "io1", "io2", "st1", "sc1"}

func volumeType(value string) (string, error) {
	name := strings.ToLower(value)
	if slices.Contains(volumeTypes, name) {
		return name, nil
	}
	return "", fmt.Errorf("write one of %s", strings.Join(volumeTypes, ", "))
}

var (
	kmsKeyName = regexp.MustCompile(`^(arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:)?` +
		`(alias/[\w/-]{1,250}|(key/)?(mrk-)?[0-9a-f-]{32,36})$`)
	deviceName = regexp.MustCompile(`^/dev/(sd|xvd)[f-p]$`)
)

func kmsKey(value string) (string, error) {
	if !kmsKeyName.MatchString(value) {
		return "", errors.New(`write a key's ID or ARN, or an alias such as "alias/databases"`)
	}
	return value, nil
}

func device(value string) (string, error) {
	name := strings.ToLower(value)
	if deviceName.MatchString(name) {
		return name, nil
	}
	return "", errors.New(`write a name from "/dev/sdf" to "/dev/sdp"`)
}

// dataVolumeMistakes returns the keys that do not fit a pool with data volumes, or a pool without them.
func dataVolumeMistakes(s Spec, config map[string]string) (mistakes []error) {
	refuseIf := func(wrong bool, key, why string) {
		if wrong {
			mistakes = append(mistakes, fmt.Errorf("%s = %s: %s", key, quote(config[key]), why))
		}
	}
	// In an Auto Scaling group, the table of keys has already refused all of these.
	if !isSet(config, keyVolumeSize) && s.ASG == "" {
		keys := []string{keyVolumeType, keyVolumeIOPS, keyVolumeThroughput, keyVolumeKMSKey, keyVolumeDevice}
		for _, key := range keys {
			refuseIf(isSet(config, key), key, "the pool has no data volumes; set "+keyVolumeSize+", or remove this key")
		}
	}
	if !s.Stateful() {
		return mistakes
	}

	volume := s.DataVolume
	provisioned := volume.Type == "io1" || volume.Type == "io2"
	refuseIf(provisioned && !isSet(config, keyVolumeIOPS), keyVolumeType,
		"that type needs its IOPS; set "+keyVolumeIOPS)
	refuseIf(volume.IOPS > 0 && !provisioned && volume.Type != "gp3", keyVolumeIOPS,
		"only gp3, io1 and io2 take it; remove it, or change "+keyVolumeType)
	refuseIf(volume.Throughput > 0 && volume.Type != "gp3", keyVolumeThroughput,
		"only gp3 takes it; remove it, or change "+keyVolumeType)

	const keepsToZone = "an instance with a data volume keeps to that volume's zone; "
	refuseIf(s.Rebalance, "zone_rebalance", keepsToZone+"remove the key")
	refuseIf(s.MinPerZone > 0, "min_per_zone", keepsToZone+"set min_count instead")
	refuseIf(s.OnDemandBase > 0, "aws_on_demand_base",
		"a stateful pool never replaces a member to change its market; remove the key")
	const hasNoSpare = "a stateful pool has one member for each allocation, and no spare; remove the key"
	refuseIf(len(s.SpareFor) > 0, keySpareFor, hasNoSpare)
	refuseIf(s.Spare.Number > 0, "spare_nodes", hasNoSpare)
	refuseIf(s.MinPriority > 1, "min_job_priority",
		"a stateful pool has a member for each data volume that a job of any priority asks for; remove the key")
	refuseIf(s.Consolidate, "consolidate",
		"a stateful pool never replaces a member to save money; remove the key")
	return mistakes
}
