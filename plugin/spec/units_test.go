package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnitsAreStrippedFromSizesAndRanges(t *testing.T) {
	for value, want := range map[string]string{
		"100": "100", "100 GiB": "100", "100gb": "100", "8G-64G": "8-64", "8Gi to 64Gi": "8 to 64", "8+ GiB": "8+",
		"1g6": "1g6", "1 TiB": "1 TiB",
	} {
		assert.Equal(t, want, withoutGiB(value), value)
	}
}
