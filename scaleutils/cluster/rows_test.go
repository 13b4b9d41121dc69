package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAWholeListIsRead(t *testing.T) {
	read := func(reply string) ([]string, error) {
		return decodeRows(strings.NewReader(reply), func(r *revision) (string, error) { return r.ID, nil })
	}
	const whole = `[{"ID":"a"}, {"ID":"b"}]`
	ids, err := read(whole)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, ids)

	for cut := range len(whole) {
		_, err := read(whole[:cut])
		require.Error(t, err, "cut to %q", whole[:cut])
	}
	for _, reply := range []string{`null`, `{}`, `"[]"`, `<html>`, `[{"ID":"a"}}`, `[1]`} {
		_, err := read(reply)
		require.Error(t, err, reply)
	}
}
