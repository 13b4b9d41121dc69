package op

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// CreateVolume asks for a blank data volume.
type CreateVolume struct{ cloud.NewVolume }

// TagNow sets tags on a data volume or its instance. Unlike Tag, it is made in order with the rest of its step,
// since the later operations depend on it.
type TagNow struct {
	Resource string
	Tags     cloud.Tags
}

// Attach gives an instance its data volume.
type Attach struct{ Volume, Instance, Device string }

// GrowVolume makes a data volume larger.
type GrowVolume struct {
	Volume  string
	SizeGiB int
}

func (CreateVolume) phase() Phase { return Single }
func (TagNow) phase() Phase       { return Single }
func (Attach) phase() Phase       { return Single }
func (GrowVolume) phase() Phase   { return Single }

func (o CreateVolume) String() string {
	return fmt.Sprintf("create a %s volume of %d GiB in %s", o.Type, o.SizeGiB, o.Zone)
}

func (o TagNow) String() string {
	pairs := lo.Map(o.Tags, func(t cloud.Tag, _ int) string { return t.Key + "=" + t.Value })
	return "tag " + o.Resource + " with " + strings.Join(pairs, ", ")
}

func (o Attach) String() string     { return "attach " + o.Volume }
func (o GrowVolume) String() string { return fmt.Sprintf("grow %s to %d GiB", o.Volume, o.SizeGiB) }

// OnVolume reports whether an operation is about a data volume.
func OnVolume(o Op) bool {
	switch o.(type) {
	case CreateVolume, TagNow, Attach, GrowVolume:
		return true
	}
	return false
}
