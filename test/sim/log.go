package sim

import (
	"fmt"

	"github.com/hashicorp/go-hclog"
)

// processLog is the process's log. It adds each line to the story, and has it judged.
type processLog struct {
	hclog.Logger
	p *process
}

func (j processLog) Log(_ hclog.Level, message string, fields ...any) { j.note(message, fields) }

func (j processLog) Debug(message string, fields ...any) { j.note(message, fields) }

func (j processLog) Warn(message string, fields ...any) { j.note(message, fields) }

func (j processLog) Error(message string, fields ...any) { j.note(message, fields) }

func (j processLog) note(message string, fields logFields) {
	j.p.visit(func() {
		if j.p.dead || fields.get("keys") != "" {
			return
		}
		j.p.tell("%s logs %q %v", j.p, message, fields)
		j.p.judgeLog(fields)
	})
}

// logFields are keys and values in turn.
type logFields []any

func (f logFields) get(key string) string {
	for i := 0; i+1 < len(f); i += 2 {
		if f[i] == key {
			return fmt.Sprint(f[i+1])
		}
	}
	return ""
}
