package zones

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAZoneWithNoInstanceIsTheEmptiestAndTiesBreakByName(t *testing.T) {
	tally := Tally{"a": 7, "b": 2, "d": 2}
	require.Equal(t, []string{"c", "b", "d", "a"}, tally.EmptiestFirst([]string{"d", "c", "b", "a"}))
	require.Equal(t, 11, tally.Total())
}

func TestTheFullerZoneLosesAnInstanceFirst(t *testing.T) {
	tally := Tally{"a": 1, "b": 2, "c": 2}
	require.Negative(t, tally.CompareForRemoval("b", "a"))
	require.Zero(t, tally.CompareForRemoval("b", "c"))
}

func TestZonesThatDifferByOneAreEven(t *testing.T) {
	tally := Tally{"a": 2, "b": 1}
	require.False(t, tally.MoveEvens("a", "b"))
	require.True(t, tally.MoveEvens("a", "c"))
	require.False(t, tally.MoveEvens("c", "a"))
}
