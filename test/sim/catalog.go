package sim

import (
	"context"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	imageID      = "ami-0web"
	architecture = "x86_64"
)

// catalogAPI is EC2's list of instance types as cloud/awsec2 shows it to one process.
type catalogAPI struct{ *process }

// describeType returns a type as EC2 lists it. EC2 lists more than Nomad finds, by a share that differs between types.
func describeType(name string) cloud.InstanceType {
	return cloud.InstanceType{
		Name:          name,
		VCPUs:         vCPUsOf(name),
		MHz:           2400,
		MemoryMB:      sizeOf(name).MemoryMB + 500,
		Architectures: []string{architecture},
		Markets:       []cloud.Market{cloud.OnDemand, cloud.Spot},
	}
}

func (c catalogAPI) List(ctx context.Context) (cloud.Catalog, error) {
	catalog := cloud.Catalog{Types: map[string]cloud.InstanceType{}, Sold: map[cloud.Offering]bool{}}
	for name := range listPrices {
		catalog.Types[name] = describeType(name)
		for _, zone := range allZones {
			catalog.Sold[cloud.Offering{Zone: zone, Type: name}] = true
		}
	}
	return catalog, c.read(ctx, call{"list the types", "", ec2Down}, func(*dice) error { return nil })
}

func (c catalogAPI) Image(ctx context.Context, id string) (cloud.Image, error) {
	image := cloud.Image{ID: id, Architecture: architecture}
	return image, c.read(ctx, call{"describe the image", "", ec2Down}, func(*dice) error { return nil })
}

func sizeOf(instanceType string) nomad.Resources {
	switch instanceType {
	case "c5.large":
		return nomad.Resources{CPU: 4000, MemoryMB: 4000}
	case "m5.xlarge":
		return nomad.Resources{CPU: 8000, MemoryMB: 16000}
	}
	return nomad.Resources{CPU: 4000, MemoryMB: 8000}
}

func vCPUsOf(instanceType string) int { return sizeOf(instanceType).CPU / 2000 }
