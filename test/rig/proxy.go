package rig

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
)

// Proxy stands between a caller and Nomad, to count the traffic and to inject faults.
type Proxy struct {
	// Addr and SocketAddr are values for nomad_address: over TCP, and over a Unix socket.
	Addr, SocketAddr string

	forward http.Handler

	mu         sync.Mutex
	intercepts []*intercept
	traffic    Traffic
	openConns  int
	firstDrain *Traffic
}

// Traffic is what passed through a [Proxy] between its last Reset and At.
type Traffic struct {
	At time.Time
	// Requests are each a method and a URI, such as "GET /v1/nodes?per_page=1".
	Requests []string
	// Bytes are those on the wire, in both directions.
	Bytes     int64
	PeakConns int
}

// Count returns how many requests contain the text.
func (t Traffic) Count(text string) int {
	return lo.CountBy(t.Requests, func(request string) bool { return strings.Contains(request, text) })
}

// StartProxy puts a new proxy in front of the server.
func (n *Nomad) StartProxy() *Proxy {
	t := n.t
	t.Helper()
	server, err := url.Parse(n.Addr)
	must(t, err, "start a proxy")
	dir, err := scratchDir()
	must(t, err, "start a proxy")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	upstream := &http.Transport{
		TLSClientConfig:     n.transport.TLSClientConfig,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 16,
	}
	t.Cleanup(upstream.CloseIdleConnections)
	quiet := log.New(io.Discard, "", 0) // Callers hang up all the time.
	p := &Proxy{forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport: upstream,
		ErrorLog:  quiet,
	}}
	front := &http.Server{Handler: http.HandlerFunc(p.serve), ErrorLog: quiet}
	t.Cleanup(func() { _ = front.Close() })
	listen := func(network, address string) string {
		listener, err := net.Listen(network, address)
		must(t, err, "start a proxy")
		go func() { _ = front.Serve(meteredListener{listener, p}) }()
		return listener.Addr().String()
	}
	p.Addr = "http://" + listen("tcp", loopback(0))
	p.SocketAddr = "unix://" + listen("unix", filepath.Join(dir, "api.sock"))
	return p
}

// Reset starts the counts afresh.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traffic = Traffic{PeakConns: p.openConns}
	p.firstDrain = nil
}

// Traffic returns the counts up to now.
func (p *Proxy) Traffic() Traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.snapshot()
}

// FirstDrain returns the counts as they stood when the first request to drain a node came, itself included.
func (p *Proxy) FirstDrain() (traffic Traffic, seen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.firstDrain == nil {
		return Traffic{}, false
	}
	return *p.firstDrain, true
}

func (p *Proxy) snapshot() Traffic {
	traffic := p.traffic
	traffic.At = time.Now()
	traffic.Requests = slices.Clip(traffic.Requests)
	return traffic
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := r.Method + " " + r.URL.RequestURI()
	p.mu.Lock()
	p.traffic.Requests = append(p.traffic.Requests, request)
	if p.firstDrain == nil && strings.HasSuffix(r.URL.Path, "/drain") {
		p.firstDrain = new(p.snapshot())
	}
	intercepted := p.interceptOf(request)
	p.mu.Unlock()
	if intercepted == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	intercepted.handle(w, r, p.forward)
}

func (p *Proxy) meter(conns, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.openConns += conns
	p.traffic.PeakConns = max(p.traffic.PeakConns, p.openConns)
	p.traffic.Bytes += int64(bytes)
}

type meteredListener struct {
	net.Listener
	proxy *Proxy
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.proxy.meter(1, 0)
	return &meteredConn{Conn: conn, proxy: l.proxy}, nil
}

type meteredConn struct {
	net.Conn
	proxy  *Proxy
	closed sync.Once
}

func (c *meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.proxy.meter(0, n)
	return n, err
}

// Write counts before it writes, so that a caller who has the reply also finds it counted.
func (c *meteredConn) Write(b []byte) (int, error) {
	c.proxy.meter(0, len(b))
	return c.Conn.Write(b)
}

func (c *meteredConn) Close() error {
	c.closed.Do(func() { c.proxy.meter(-1, 0) })
	return c.Conn.Close()
}
