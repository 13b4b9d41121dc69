package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
)

func TestTheKeysOfADataVolumeAreReadAsPeopleTypeThem(t *testing.T) {
	s := mustParse(t, policy(keyVolumeSize, " 100 GiB ", keyVolumeType, "GP3", keyVolumeIOPS, "6000",
		keyVolumeThroughput, "250", keyVolumeKMSKey, "alias/databases", keyVolumeDevice, "/dev/XVDG"))

	want := cloud.VolumeSettings{SizeGiB: 100, Type: "gp3", IOPS: 6000, Throughput: 250, KMSKey: "alias/databases", Device: "/dev/xvdg"}
	assert.Equal(t, want, s.DataVolume)
}

func TestAMistakeAboutDataVolumesNamesItsKeyAndItsFix(t *testing.T) {
	for want, keys := range map[string][]string{
		`aws_data_volume_size = "0": write a whole number of GiB`:           {keyVolumeSize, "0"},
		`aws_data_volume_size = "1TB": write a whole number of GiB`:         {keyVolumeSize, "1TB"},
		`aws_data_volume_size = "65537": write a whole number of GiB`:       {keyVolumeSize, "65537"},
		`aws_data_volume_type = "ssd": write one of gp3`:                    {keyVolumeSize, "1", keyVolumeType, "ssd"},
		`aws_data_volume_type = "io2": that type needs its IOPS`:            {keyVolumeSize, "10", keyVolumeType, "io2"},
		`aws_data_volume_iops = "3000": only gp3, io1 and io2`:              {keyVolumeSize, "1", keyVolumeType, "gp2", keyVolumeIOPS, "3000"},
		`aws_data_volume_throughput = "200": only gp3`:                      {keyVolumeSize, "1", keyVolumeType, "gp2", keyVolumeThroughput, "200"},
		`aws_data_volume_kms_key = "databases": write a key's ID`:           {keyVolumeSize, "1", keyVolumeKMSKey, "databases"},
		`aws_data_volume_device = "/dev/sda1": write a name from`:           {keyVolumeSize, "1", keyVolumeDevice, "/dev/sda1"},
		`aws_data_volume_type = "io1": the pool has no data volumes`:        {keyVolumeType, "io1"},
		`zone_rebalance = "true": an instance with a data volume keeps`:     {keyVolumeSize, "1", "zone_rebalance", "true"},
		`min_per_zone = "1": an instance with a data volume keeps`:          {keyVolumeSize, "1", "min_per_zone", "1"},
		`consolidate = "true": a stateful pool never replaces a member`:     {keyVolumeSize, "1", "consolidate", "true"},
		`aws_on_demand_base = "1": a stateful pool never replaces a member`: {keyVolumeSize, "1", "aws_on_demand_base", "1"},
	} {
		_, _, err := Parse(policy(keys...))
		assert.ErrorContains(t, err, want)
	}
}

func TestAGroupRefusesDataVolumes(t *testing.T) {
	_, _, err := Parse(map[string]string{keyGroup: "workers", keyVolumeSize: "100"})
	assert.ErrorContains(t, err, `aws_data_volume_size = "100": the group launches its own instances; they cannot have data volumes`)
}
