package roster

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// VolumeWrite is EC2's answer to one write for a data volume. It is zero if none was made.
type VolumeWrite struct {
	At time.Time
	// Err is nil if EC2 accepted the write.
	Err *cloud.Error
}

// VolumeWrites are the last write of each kind for one instance's data volume.
type VolumeWrites struct{ Create, Mark, Attach, Grow VolumeWrite }

// Latest returns when the last of them was answered.
func (w VolumeWrites) Latest() time.Time {
	return lo.Latest(w.Create.At, w.Mark.At, w.Attach.At, w.Grow.At)
}
