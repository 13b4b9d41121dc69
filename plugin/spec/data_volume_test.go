package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
)

func TestTheKeysOfADataVolumeAreReadAsPeopleTypeThem(t *testing.T) {
	s := mustParse(t, policy(keyVolumeSize, " 100 GiB ", keyVolumeType, "GP3", keyVolumeIOPS, "6000",
		keyVolumeThroughput, "250", keyVolumeKMSKey, "alias/databases", keyVolumeDevice, "/dev/XVDG"))

	want := cloud.VolumeSettings{
		SizeGiB:    100,
		Type:       "gp3",
		IOPS:       6000,
		Throughput: 250,
		KMSKey:     "alias/databases",
		Device:     "/dev/xvdg",
	}
	assert.Equal(t, want, s.DataVolume)
}

func TestAMistakeAboutDataVolumesNamesItsKeyAndItsFix(t *testing.T) {
	sized := func(pairs ...string) []string { return append([]string{keyVolumeSize, "1"}, pairs...) }
	for _, c := range []struct {
		keys []string
		want string
	}{
		{[]string{keyVolumeSize, "0"}, `aws_data_volume_size = "0": write a whole number of GiB`},
		{[]string{keyVolumeSize, "1TB"}, `aws_data_volume_size = "1TB": write a whole number of GiB`},
		{[]string{keyVolumeSize, "65537"}, `aws_data_volume_size = "65537": write a whole number of GiB`},
		{sized(keyVolumeType, "ssd"), `aws_data_volume_type = "ssd": write one of gp3`},
		{[]string{keyVolumeSize, "10", keyVolumeType, "io2"}, `aws_data_volume_type = "io2": that type needs its IOPS`},
		{sized(keyVolumeType, "gp2", keyVolumeIOPS, "3000"), `aws_data_volume_iops = "3000": only gp3, io1 and io2`},
		{sized(keyVolumeType, "gp2", keyVolumeThroughput, "200"), `aws_data_volume_throughput = "200": only gp3`},
		{sized(keyVolumeKMSKey, "databases"), `aws_data_volume_kms_key = "databases": write a key's ID`},
		{sized(keyVolumeDevice, "/dev/sda1"), `aws_data_volume_device = "/dev/sda1": write a name from`},
		{[]string{keyVolumeType, "io1"}, `aws_data_volume_type = "io1": the pool has no data volumes`},
		{sized("zone_rebalance", "true"), `zone_rebalance = "true": an instance with a data volume keeps`},
		{sized("min_per_zone", "1"), `min_per_zone = "1": an instance with a data volume keeps`},
		{sized("consolidate", "true"), `consolidate = "true": a stateful pool never replaces a member`},
		{sized("aws_on_demand_base", "1"), `aws_on_demand_base = "1": a stateful pool never replaces a member`},
	} {
		_, _, err := Parse(policy(c.keys...))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAGroupRefusesDataVolumes(t *testing.T) {
	_, _, err := Parse(map[string]string{keyGroup: "workers", keyVolumeSize: "100"})
	assert.ErrorContains(t, err,
		`aws_data_volume_size = "100": the group launches its own instances; they cannot have data volumes`)
}
