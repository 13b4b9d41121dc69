package journal

import (
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// repeatAfter is how long a condition has to be absent to be worth logging again.
	repeatAfter = 15 * time.Minute
	// outageReminder is how often an outage is logged while it lasts, as its cause may change.
	outageReminder = time.Minute
)

// Log has a line for each thing done, and for each condition when it begins.
// Text from users goes in fields, which the logger quotes, and never in the message.
type Log struct {
	hclog.Logger
	history history

	mu sync.Mutex
	// logged is when each condition was last seen, by its message and key.
	logged map[string]time.Time
	// swept is when old entries were last deleted from logged.
	swept time.Time
	// outage is when a failure to read the pool was last logged. It is zero if the pool can be read.
	outage time.Time
	// dryRuns are the lines of the last dry-run plans: that of Scale under true, and that of upkeep under false.
	dryRuns map[bool][]string
}

// NewLog wraps a logger.
func NewLog(logger hclog.Logger) *Log {
	return &Log{Logger: logger, logged: map[string]time.Time{}, dryRuns: map[bool][]string{}}
}

// action logs something that was done or refused.
func (l *Log) action(level hclog.Level, message string, fields ...any) {
	l.Log(level, message, fields...)
	l.history.add(&l.history.actions, level, message, fields)
}

// condition logs how the pool or one of its instances stands.
func (l *Log) condition(level hclog.Level, message string, fields ...any) {
	l.Log(level, message, fields...)
	l.history.add(&l.history.conditions, level, message, fields)
}

// WarnOnce logs a warning, unless the same message and key came within the last repeatAfter.
func (l *Log) WarnOnce(key, message string, fields ...any) {
	l.once(hclog.Warn, key, message, fields...)
}

// once logs a condition when it begins. The message and the key together identify the condition.
func (l *Log) once(level hclog.Level, key, message string, fields ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > repeatAfter {
		maps.DeleteFunc(l.logged, func(_ string, at time.Time) bool { return now.Sub(at) > repeatAfter })
		l.swept = now
	}
	key = message + key
	if now.Sub(l.logged[key]) > repeatAfter {
		l.condition(level, message, fields...)
	}
	l.logged[key] = now
}

// Outage logs that the pool cannot be read. If err is nil, it logs the end of an outage.
func (l *Log) Outage(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil && time.Since(l.outage) > outageReminder:
		l.outage = time.Now()
		l.condition(hclog.Warn, "cannot read the pool, so it is not ready", "error", err)
	case err == nil && !l.outage.IsZero():
		l.outage = time.Time{}
		l.condition(hclog.Info, "the pool can be read again")
	}
}
