package plugin

import (
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/samber/lo"

	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
)

// scrapeTimeout keeps a client that stalls from holding a connection.
const scrapeTimeout = 30 * time.Second

// gaugeServer serves the gauges of a target's pools, and nothing else.
type gaugeServer struct {
	mu sync.Mutex
	// server is nil unless it listens.
	server *http.Server
}

// listen serves at an address, or stops serving if the address is "". It does nothing if it already serves there.
func (s *gaugeServer) listen(address string, states func() map[string]report.PoolState) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil && s.server.Addr != address {
		_ = s.server.Close()
		s.server = nil
	}
	if s.server != nil || address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(states))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Addr: address, Handler: routes, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout}
	s.server = server
	go func() { _ = server.Serve(listener) }()
	return nil
}

// collector gives each pool's state, by the pool's name.
type collector func() map[string]report.PoolState

// Describe names nothing, as the series come and go with the pools.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for name, state := range c() {
		for _, gauge := range report.Gauges {
			valueType := prometheus.GaugeValue
			if gauge.Counter {
				valueType = prometheus.CounterValue
			}
			desc := prometheus.NewDesc(gauge.Name, gauge.Help, gauge.Labels, prometheus.Labels{"pool": name})
			for labels, value := range gauge.Read(state) {
				metric, err := prometheus.NewConstMetric(desc, valueType, value, labels[:len(gauge.Labels)]...)
				if err == nil {
					out <- metric
				}
			}
		}
	}
}

// serveGauges starts the gauges' server if need be, and reports whether it runs.
// Every Status calls it, so a port that was taken is used as soon as it is free.
func (t *Target) serveGauges() bool {
	address := lo.FromPtr(t.link.Load()).metricsAddress
	err := t.gauges.listen(address, t.states)
	if err != nil && t.firstTime(address) {
		t.log.Warn("cannot serve the gauges, and scales without them; free the port, or change metrics_address",
			"error", err)
	}
	return address != "" && err == nil
}

// states leaves out dry runs, and the pools whose policy is gone.
func (t *Target) states() map[string]report.PoolState {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]report.PoolState{}
	for key, p := range t.pools {
		_, live := p.LastStatus()
		if live && !key.dryRun {
			all[key.label(t.pools)] = p.State()
		}
	}
	return all
}

// label returns the pool's name in the gauges. A group gets a suffix if a pool of the plugin's own has the same name.
func (k poolKey) label(all map[poolKey]*pool.Pool) string {
	if k.group && all[poolKey{name: k.name}] != nil {
		return k.name + " (group)"
	}
	return k.name
}
