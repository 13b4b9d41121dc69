package scene

import (
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
)

// options are the key=value pairs of one line. A bare key has an empty value.
type options map[string]string

func optionsOf(fields []string) options {
	opts := options{}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		opts[key] = value
	}
	return opts
}

func (opts options) has(key string) bool {
	_, ok := opts[key]
	return ok
}

// commaList splits a list such as "a1,a2". An empty text has no items.
func commaList(text string) []string { return lo.Compact(strings.Split(text, ",")) }

// errorOf returns an AWS error of a class. Its message is the name of the class.
func errorOf(class string) cloud.Error {
	return cloud.Error{Class: cloud.Class(class), Code: "Code", Message: class}
}

func (s *Scene) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *Scene) duration(text string) time.Duration {
	span, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return span
}

func (s *Scene) ago(text string) time.Time { return Now.Add(-s.duration(text)) }

func (s *Scene) fromNow(text string) time.Time { return Now.Add(s.duration(text)) }
