package plugin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// OrderedLog writes a line's fields into its message, since the agent would shuffle them.
// It is for a log that people read. The reason stays a field, and so comes last.
func OrderedLog(log hclog.Logger) hclog.Logger { return orderedLog{Logger: log} }

type orderedLog struct {
	hclog.Logger
	fields []any
}

func (l orderedLog) With(fields ...any) hclog.Logger {
	return orderedLog{l.Logger, slices.Concat(l.fields, fields)}
}

func (l orderedLog) Debug(message string, fields ...any) { l.Log(hclog.Debug, message, fields...) }
func (l orderedLog) Info(message string, fields ...any)  { l.Log(hclog.Info, message, fields...) }
func (l orderedLog) Warn(message string, fields ...any)  { l.Log(hclog.Warn, message, fields...) }
func (l orderedLog) Error(message string, fields ...any) { l.Log(hclog.Error, message, fields...) }

func (l orderedLog) Log(level hclog.Level, message string, fields ...any) {
	var pairs []string
	var kept []any
	for pair := range slices.Chunk(slices.Concat(l.fields, fields), 2) {
		value := fmt.Sprint(pair[1])
		switch {
		case pair[0] == "reason":
			kept = pair
		case strings.ContainsFunc(value, needsQuotes):
			pairs = append(pairs, fmt.Sprintf("%s=%s", pair[0], strconv.Quote(value)))
		case value != "":
			pairs = append(pairs, fmt.Sprintf("%s=%s", pair[0], value))
		}
	}
	if len(pairs) > 0 {
		message += ": " + strings.Join(pairs, " ")
	}
	l.Logger.Log(level, message, kept...)
}

// needsQuotes reports whether a value that holds r must be quoted to read as one field.
func needsQuotes(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"=\`, r) }
