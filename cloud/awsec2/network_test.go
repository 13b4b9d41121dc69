package awsec2_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

func TestSubnetsComeInTheOrderAskedAndSayWhyTheyAreUnusable(t *testing.T) {
	ec2, client := setUp(t)
	ec2.PutSubnet(fakeec2.Subnet{ID: "subnet-new", Zone: zoneA, VPC: "vpc-2", State: "pending"})
	ec2.SetZoneState(zoneB, "information")
	ec2.SetZoneState(zoneC, "impaired")
	ec2.SetPaging(1, true)

	got, err := client.Subnets(t.Context(), []string{fakeec2.SubnetC, "subnet-new", fakeec2.SubnetB})

	require.NoError(t, err)
	assert.Equal(t, []cloud.Subnet{
		{ID: fakeec2.SubnetC, Zone: zoneC, Network: "vpc-0123456789abcdef0", Unusable: "zone us-east-1c is impaired"},
		{ID: "subnet-new", Zone: zoneA, Network: "vpc-2", Unusable: "subnet subnet-new is pending"},
		{ID: fakeec2.SubnetB, Zone: zoneB, Network: "vpc-0123456789abcdef0"},
	}, got)
}

func TestEveryUnknownSubnetIsNamed(t *testing.T) {
	_, client := setUp(t)

	_, err := client.Subnets(t.Context(), []string{"subnet-1", fakeec2.SubnetA, "subnet-*"})

	requireClass(t, cloud.Configuration, err)
	assert.EqualError(t, err, "ec2:DescribeSubnets: there is no subnet subnet-1 or subnet-* in us-east-1")
}

func TestOfferingsAreByZone(t *testing.T) {
	ec2, client := setUp(t)
	ec2.Withdraw(zoneB, "")
	ec2.Withdraw(zoneC, "m5.large")
	ec2.SetPaging(1, true)

	got, err := client.Offerings(t.Context(), []string{"m5.large", "c5.large", "m5.*"})

	require.NoError(t, err)
	assert.Equal(t, []cloud.Offering{
		{Zone: zoneA, Type: "c5.large"},
		{Zone: zoneA, Type: "m5.large"},
		{Zone: zoneC, Type: "c5.large"},
	}, got)
}

// someTypes are as both the stand-in and moto describe them.
var someTypes = []cloud.InstanceType{
	{
		Name: "g4dn.xlarge", VCPUs: 4, MemoryMB: 16384, MHz: 2500, Store: cloud.Store{Disks: 1, TotalMB: 119209},
		GPUs: []cloud.GPUs{{Manufacturer: "NVIDIA", Name: "T4", Count: 1}}, Accelerated: true,
		Architectures: x86, BootModes: bootModes, NeedsENA: true, Markets: markets,
	},
	{
		Name:          "m5.large",
		VCPUs:         2,
		MemoryMB:      8192,
		MHz:           3100,
		Architectures: x86,
		BootModes:     bootModes,
		NeedsENA:      true,
		Markets:       markets,
	},
}

var (
	x86       = []string{fakeec2.X86}
	bootModes = []string{"legacy-bios", "uefi"}
	markets   = []cloud.Market{cloud.OnDemand, cloud.Spot}
)

func TestAnUnknownTypeDoesNotHideTheOthers(t *testing.T) {
	ec2, client := setUp(t)
	ec2.SetPaging(1, true)

	got, err := client.InstanceTypes(t.Context(), []string{"m5.large", "g4dn.xlarge", "m5.unknown", "c5.*"})

	require.NoError(t, err)
	assert.Equal(t, someTypes, got)
}
