package plugin

import (
	"cmp"
	"net"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"aws-ec2/plugin/plan/roster"
)

const (
	// assetTagFile holds the instance's ID on EC2's Nitro machines. Anyone may read it, also in a container.
	assetTagFile = "/sys/devices/virtual/dmi/id/board_asset_tag"
	// assetTagVariable names another file that holds the ID.
	assetTagVariable = "AWS_EC2_INSTANCE_ID_FILE"
)

// findSelf says where the plugin runs, without using the network. What it cannot read is left empty.
func findSelf() roster.Self {
	assetTag, _ := os.ReadFile(cmp.Or(os.Getenv(assetTagVariable), assetTagFile))
	interfaces, _ := net.Interfaces()
	macs := lo.Map(interfaces, func(i net.Interface, _ int) string { return i.HardwareAddr.String() })
	return roster.Self{
		Copy:     uuid.NewString()[:8],
		Alloc:    os.Getenv("NOMAD_ALLOC_ID"),
		Instance: strings.TrimSpace(string(assetTag)),
		MACs:     lo.Compact(macs),
	}
}
