package rig

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Interceptor serves a request in Nomad's place, and may pass it on.
type Interceptor func(w http.ResponseWriter, r *http.Request, nomad http.Handler)

type intercept struct {
	text   string
	handle Interceptor
}

// Intercept hands over the requests whose method and URI contain the text, such
// as "/drain" or "GET /v1/nodes", until lift is called. An empty text matches every request.
func (p *Proxy) Intercept(text string, handle Interceptor) (lift func()) {
	added := &intercept{text, handle}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercepts = append(p.intercepts, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.intercepts = slices.DeleteFunc(p.intercepts, func(i *intercept) bool { return i == added })
	}
}

func (p *Proxy) interceptOf(request string) *intercept {
	for _, i := range p.intercepts {
		if strings.Contains(request, i.text) {
			return i
		}
	}
	return nil
}

// Fail answers 504, as a load balancer does, and passes nothing on.
func (p *Proxy) Fail(text string) (lift func()) {
	return p.Intercept(text, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "gateway timeout", http.StatusGatewayTimeout)
	})
}

// LoseReply passes requests on, and then breaks the connection.
func (p *Proxy) LoseReply(text string) (lift func()) {
	return p.Intercept(text, func(_ http.ResponseWriter, r *http.Request, nomad http.Handler) {
		nomad.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

// Hang holds requests. Lifting it passes on those whose caller still waits.
func (p *Proxy) Hang(text string) (lift func()) {
	lifted := make(chan struct{})
	remove := p.Intercept(text, func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		// The server notices that a caller has gone only once the body is read.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case <-lifted:
			nomad.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return sync.OnceFunc(func() {
		remove()
		close(lifted)
	})
}

// Rewrite edits the bodies of replies.
func (p *Proxy) Rewrite(text string, edit func(body string) string) (lift func()) {
	return p.Intercept(text, func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		r.Header.Del("Accept-Encoding")
		reply := httptest.NewRecorder()
		nomad.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, edit(reply.Body.String()))
	})
}

var nomadTimes = regexp.MustCompile(
	`"(CreateTime|ModifyTime)":\d+|"(StartedAt|UpdatedAt|ForceDeadline|Timestamp)":"2[^"]+"`,
)

// Skew has Nomad's clock seem ahead of the plugin's, in all that it says of nodes and allocations.
func (p *Proxy) Skew(by time.Duration) {
	shift := func(field string) string {
		name, value, _ := strings.Cut(field, ":")
		nanoseconds, err := strconv.ParseInt(value, 10, 64)
		if err == nil {
			return fmt.Sprintf("%s:%d", name, nanoseconds+by.Nanoseconds())
		}
		at, _ := time.Parse(`"`+time.RFC3339Nano+`"`, value)
		return fmt.Sprintf("%s:%q", name, at.Add(by).Format(time.RFC3339Nano))
	}
	for _, path := range []string{"GET /v1/node/", "GET /v1/allocations"} {
		p.Rewrite(path, func(body string) string { return nomadTimes.ReplaceAllStringFunc(body, shift) })
	}
}
