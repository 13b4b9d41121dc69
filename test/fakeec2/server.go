// Package fakeec2 is a stand-in for EC2 that the real AWS SDK talks to over
// loopback. It serves the EC2, Auto Scaling, load balancer and STS calls that the plugin
// makes, and those of the stock aws-asg target.
//
// It starts with three zones, one subnet in each, and one launch template. Its
// methods arrange the world, make it misbehave as EC2 does, and inspect it.
// They are safe for concurrent use, and panic if given an unknown resource.
//
// Only the behaviour of AWS belongs here. The package imports nothing of the project, so that it cannot share a
// mistake with the code that it tests.
package fakeec2

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// Options configures a Server.
type Options struct {
	// Region defaults to us-east-1. Its zones end in a, b and c.
	Region string
	// OnBoot is called when an instance starts running, and OnStop when one that
	// was running stops or terminates. They are called one at a time, in order,
	// on a goroutine of the Server's, and may call any method but Settle and Close.
	OnBoot, OnStop func(Instance)
	// OnAttach is called in the same way, once a data volume is attached to the instance.
	OnAttach func(Instance)
}

// Server is one region of one account.
type Server struct {
	options Options
	http    *httptest.Server
	hooks   *queue

	mu     sync.Mutex
	serial int
	random *rand.Rand
	calls  []Call
	busy   time.Duration

	network
	templateStore
	images
	reservations
	instanceStore
	volumeStore
	launches
	faults
	paging
	groups       map[string]*group
	targetGroups map[string]*targetGroup
}

// Start serves a new region on a free loopback port.
func Start(options Options) *Server {
	options.Region = cmp.Or(options.Region, "us-east-1")
	s := &Server{
		options:       options,
		hooks:         newQueue(),
		random:        rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(options.Region))))),
		network:       newNetwork(options.Region),
		instanceStore: instanceStore{byID: map[string]*instanceRecord{}},
		volumeStore:   newVolumeStore(),
		launches:      launches{byToken: map[string]fleetToken{}},
		paging:        paging{cursors: map[string]cursor{}},
		groups:        map[string]*group{},
		targetGroups:  map[string]*targetGroup{},
	}
	s.AddTemplate(TemplateName, DefaultTemplateData())
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// Close stops serving and waits for the hooks that are due. It does not call
// OnStop for the instances that still run.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
	s.hooks.close()
}

// Settle waits until every hook that is due has returned.
func (s *Server) Settle() { s.hooks.wait() }

// URL is the value for AWS_ENDPOINT_URL.
func (s *Server) URL() string { return s.http.URL }

// Region is the only region for which calls may be signed.
func (s *Server) Region() string { return s.options.Region }

// Env returns the variables that point an AWS SDK at the Server and nowhere else.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL(),
		// The default chain makes its STS client before it reads the variable above.
		"AWS_ENDPOINT_URL_STS=" + s.URL(),
		"AWS_REGION=" + s.Region(),
		"AWS_ACCESS_KEY_ID=AKIASTANDIN",
		"AWS_SECRET_ACCESS_KEY=stand-in",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// lock locks the Server, and returns the function that unlocks it. Write "defer s.lock()()".
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// newID returns an ID whose order says nothing about its age. IDs repeat from
// run to run, and differ between regions.
func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s-0%08x%08x", prefix, s.random.Uint32(), s.serial)
}
