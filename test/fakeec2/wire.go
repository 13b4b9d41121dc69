package fakeec2

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// form is a request in AWS's query protocol, or one structure inside it.
type form url.Values

func (f form) get(key string) string { return url.Values(f).Get(key) }

// number returns 0 for a missing or malformed value.
func (f form) number(key string) int {
	n, _ := strconv.Atoi(f.get(key))
	return n
}

func (f form) dryRun() bool { return f.get("DryRun") == "true" }

// strings returns the values of name.1, name.2 and so on.
func (f form) strings(name string) []string {
	var values []string
	for {
		value, ok := f[name+"."+strconv.Itoa(len(values)+1)]
		if !ok {
			return values
		}
		values = append(values, value[0])
	}
}

// structs returns the structures under name.1, name.2 and so on.
func (f form) structs(name string) []form {
	var items []form
	for {
		item := form{}
		prefix := name + "." + strconv.Itoa(len(items)+1) + "."
		for key, value := range f {
			rest, ok := strings.CutPrefix(key, prefix)
			if ok {
				item[rest] = value
			}
		}
		if len(item) == 0 {
			return items
		}
		items = append(items, item)
	}
}

// markup is a piece of XML.
type markup string

func element(name string, children ...markup) markup {
	return markup("<"+name+">") + join(children...) + markup("</"+name+">")
}

func join(parts ...markup) markup {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(string(part))
	}
	return markup(b.String())
}

// field renders a value, or nothing for an empty string.
func field[T ~string | int | int64 | bool](name string, value T) markup {
	text := fmt.Sprint(value)
	return when(text != "", element(name, markup(html.EscapeString(text))))
}

func timestamp(name string, t time.Time) markup {
	return field(name, t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

// when renders m only if the condition holds.
func when(condition bool, m markup) markup {
	if !condition {
		return ""
	}
	return m
}

// set renders a list in EC2's style.
func set[T any](name string, items []T, render func(T) markup) markup {
	return list(name, "item", items, render)
}

// members renders a list in the style of Auto Scaling and the load balancers.
func members[T any](name string, items []T, render func(T) markup) markup {
	return list(name, "member", items, render)
}

func list[T any](name, itemName string, items []T, render func(T) markup) markup {
	rendered := make([]markup, len(items))
	for i, item := range items {
		rendered[i] = element(itemName, render(item))
	}
	return element(name, rendered...)
}

func plain(text string) markup { return markup(html.EscapeString(text)) }

func tagSet(tags map[string]string) markup {
	return set("tagSet", slices.Sorted(maps.Keys(tags)), func(key string) markup {
		return field("key", key) + element("value", plain(tags[key]))
	})
}

// apiError is the failure of a call, or of one override of a fleet.
type apiError struct{ code, message string }

func fail(code, format string, args ...any) *apiError {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

var (
	errDryRun    = fail("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	errThrottled = fail("RequestLimitExceeded", "Request limit exceeded.")
)

func (e *apiError) status() int {
	switch e.code {
	case "AuthFailure":
		return http.StatusUnauthorized
	case "UnauthorizedOperation", "AccessDenied":
		return http.StatusForbidden
	case errDryRun.code:
		return http.StatusPreconditionFailed
	case "InternalError", "InternalFailure", "HealthUnavailable", "InsufficientInstanceCapacity":
		return http.StatusInternalServerError
	case errThrottled.code, "ServiceUnavailable", "Unavailable":
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func (e *apiError) render(service string) markup {
	body := element("Error", field("Code", e.code), field("Message", e.message))
	if service != serviceEC2 && service != "" {
		return element("ErrorResponse", body)
	}
	return element("Response", element("Errors", body), field("RequestID", "stand-in"))
}

// must panics on an error. It is for the methods that tests call, where an unknown resource is the test's mistake.
func must[T any](value T, err *apiError) T {
	if err != nil {
		panic("fakeec2: " + err.message)
	}
	return value
}
