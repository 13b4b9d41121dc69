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

func TestAShareIsAsEvenAsTheZonesAllow(t *testing.T) {
	require.Equal(t, Tally{"a": 1, "b": 3, "c": 0}, Tally{"a": 1, "b": 9, "c": 9}.Shortfall(8, Tally{"c": 5}))
	require.Equal(t, 2, Tally{"a": 2}.Shortfall(5, nil).Total())
	require.Empty(t, Tally{"a": 2}.Shortfall(0, nil))
}
