package nomad

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Clusters hold this meta as released plugins wrote it, so it is spelt out here.
func TestTheStoredMarkerKeepsItsFormat(t *testing.T) {
	meta := map[string]string{
		"nomad-autoscaler:pool":               "web",
		"nomad-autoscaler:instance":           "i-1",
		"nomad-autoscaler:template":           "lt-1",
		"nomad-autoscaler:reason":             "surplus",
		"nomad-autoscaler:started":            "2030-01-01T12:00:00Z",
		"nomad-autoscaler:deadline":           "2030-01-01T12:15:00Z",
		"nomad-autoscaler:ignore-system-jobs": "true",
		"nomad-autoscaler:protect-batch":      "true",
		"nomad-autoscaler:purge":              "true",
		"nomad-autoscaler:cordoned":           "true",
		"nomad-autoscaler:attempt":            "2",
		"nomad-autoscaler:undone":             "unplaced",
		"nomad-autoscaler:strikes":            "3",
	}
	started := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	marker := Marker{
		Pool:             "web",
		Instance:         "i-1",
		Template:         "lt-1",
		Reason:           "surplus",
		Started:          started,
		Deadline:         started.Add(15 * time.Minute),
		IgnoreSystemJobs: true,
		ProtectBatch:     true,
		Purge:            true,
		Cordoned:         true,
		Attempt:          2,
		Undone:           "unplaced",
		Strikes:          3,
	}
	require.Equal(t, marker, ParseMarker(meta))
	require.Equal(t, meta, marker.Meta())
}

func TestAnOperatorsMetaIsNoMarker(t *testing.T) {
	require.Zero(t, ParseMarker(map[string]string{"message": "kernel update"}))
}

func TestAnUnreadableDeadlineIsNone(t *testing.T) {
	marker := ParseMarker(map[string]string{metaPool: "web", metaInstance: "i-1", metaDeadline: "soon"})
	require.True(t, marker.Deadline.IsZero())
}
