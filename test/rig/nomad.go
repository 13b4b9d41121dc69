package rig

import (
	"crypto/tls"
	"net"
	"net/http"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/nomad/api"
)

// NomadOptions vary a server. The zero value gives a server without ACLs or TLS.
type NomadOptions struct {
	ACL bool
	// TLS puts the HTTP API behind TLS.
	TLS bool
	// Algorithm is the scheduler's: binpack if empty.
	Algorithm api.SchedulerAlgorithm
	// Dev runs a dev agent, which keeps its state in memory and is also a client that is not on EC2.
	Dev bool
	// Config is more HCL for the agent.
	Config string
}

// Nomad is a real Nomad server.
type Nomad struct {
	// Addr is the URL of the HTTP API.
	Addr string
	// Token is a management token, if ACLs are on.
	Token string
	// CACert is the path of the authority's certificate, if TLS is on.
	CACert string
	// Version is the server's own, such as "1.11.3".
	Version string
	// API is a client with every right. On Linux it connects from an address of its own, so that it does not
	// use up the connections that Nomad allows the plugin.
	API *api.Client
	Log *Log

	t         T
	bin       string
	clientLog *Log
	transport *http.Transport
	rpc       *rpcPool
	player    *player
}

// StartNomad starts a server, and returns once it can place work.
func StartNomad(t T, opts NomadOptions) *Nomad {
	t.Helper()
	n := &Nomad{t: t, bin: NomadBin(t), Log: newLog(t, "the Nomad server"), clientLog: newLog(t, "Nomad's clients")}
	server := n.launch(opts)
	n.connect()
	t.Cleanup(n.transport.CloseIdleConnections)
	Wait(t, "Nomad to elect itself", func() bool {
		if !server.running() {
			t.Fatalf("Nomad exited")
		}
		leader, err := n.API.Status().Leader()
		return err == nil && leader != ""
	})
	if opts.ACL {
		token, _, err := n.API.ACLTokens().Bootstrap(nil)
		must(t, err, "bootstrap ACLs")
		n.Token = token.SecretID
		n.API.SetSecretID(n.Token)
	}
	// Until it has a key to sign identities with, the server rejects its own plans.
	Wait(t, "Nomad's keyring", func() bool {
		keys, _, err := n.API.Keyring().List(nil)
		return err == nil && len(keys) > 0
	})
	self, err := n.API.Agent().Self()
	must(t, err, "read Nomad's version")
	n.Version = self.Member.Tags["build"]
	n.player = newPlayer(n)
	return n
}

func (n *Nomad) launch(opts NomadOptions) *process {
	t := n.t
	t.Helper()
	ports, err := claimPorts()
	must(t, err, "start Nomad")
	t.Cleanup(func() { _ = ports.claim.Close() })
	dir, err := scratchDir()
	must(t, err, "start Nomad")

	n.Addr = "http://" + loopback(ports.HTTP)
	if opts.TLS {
		must(t, writeCertificate(dir), "write a certificate")
		n.Addr, n.CACert = "https://"+loopback(ports.HTTP), filepath.Join(dir, "cert.pem")
	}
	var flags []string
	if opts.Dev {
		flags = []string{"-dev"}
	}
	config := nomadConfig{Name: "server", Datacenter: Datacenter, Dir: dir, Ports: ports, ACL: opts.ACL, Server: &opts}
	server, err := config.start(n.bin, Env(), n.Log, flags...)
	must(t, err, "start Nomad")
	t.Cleanup(server.kill)

	n.rpc = newRPCPool(loopback(ports.RPC))
	t.Cleanup(n.rpc.close)
	return server
}

func (n *Nomad) connect() {
	n.t.Helper()
	// Nomad allows each address 100 connections. Only Linux has all of 127/8 on loopback.
	dialer := &net.Dialer{}
	if runtime.GOOS == "linux" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}
	}
	n.transport = &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		MaxConnsPerHost:     32,
		MaxIdleConnsPerHost: 32,
	}
	client := &http.Client{Transport: n.transport}
	must(n.t, api.ConfigureTLS(client, &api.TLSConfig{CACert: n.CACert}), "trust Nomad's certificate")
	var err error
	n.API, err = api.NewClient(&api.Config{Address: n.Addr, HttpClient: client})
	must(n.t, err, "make a Nomad client")
}

// AtLeast reports whether the server is of the given version or a later one.
func (n *Nomad) AtLeast(v string) bool {
	running := version.Must(version.NewVersion(n.Version)).Core()
	return running.GreaterThanOrEqual(version.Must(version.NewVersion(v)))
}

// NewToken returns the secret of a token that has only the given ACL rules.
func (n *Nomad) NewToken(policy, rules string) string {
	n.t.Helper()
	_, err := n.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: policy, Rules: rules}, nil)
	must(n.t, err, "write an ACL policy")
	token, _, err := n.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{policy}}, nil)
	must(n.t, err, "create an ACL token")
	return token.SecretID
}

// Env returns the variables that point a Nomad API client at the server, with every right.
func (n *Nomad) Env() []string {
	return []string{"NOMAD_ADDR=" + n.Addr, "NOMAD_TOKEN=" + n.Token, "NOMAD_CACERT=" + n.CACert}
}

// RPC makes any call on the server's RPC port, with a node's secret or an ACL token.
func (n *Nomad) RPC(method, token string, args Body) error {
	return n.rpc.call(method, token, args)
}

// Mark returns the value of the tag that marks an instance as belonging to this cluster.
func (n *Nomad) Mark() string {
	n.t.Helper()
	servers, err := n.API.Agent().Members()
	must(n.t, err, "list the servers")
	return servers.Members[0].Tags["id"][:8]
}
