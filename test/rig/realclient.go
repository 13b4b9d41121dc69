package rig

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"

	"github.com/hashicorp/nomad/api"
)

// StartClient runs a real client with the raw_exec driver, and returns once its node is ready.
func (n *Nomad) StartClient(spec NodeSpec) *Client {
	n.t.Helper()
	c := n.newClient(spec)
	must(n.t, c.startProcess(), "start client "+c.Name)
	n.t.Cleanup(c.kill)
	c.waitReady()
	return c
}

func (c *Client) waitReady() {
	c.nomad.t.Helper()
	Wait(c.nomad.t, c.Name+" to be ready", func() bool {
		node, _, err := c.nomad.API.Nodes().Info(c.ID, nil)
		return err == nil && node.Status == api.NodeStatusReady
	})
}

func (c *Client) startProcess() error {
	dir, err := scratchDir()
	if err != nil {
		return err
	}
	// A client keeps the identity that it finds on disk, so the rig can speak for it once it is dead.
	err = errors.Join(
		writeFile(filepath.Join(dir, "data", "client", "client-id"), []byte(c.ID)),
		writeFile(filepath.Join(dir, "data", "client", "secret-id"), []byte(c.secret)))
	if err != nil {
		return err
	}
	ports, err := claimPorts()
	if err != nil {
		return err
	}
	metadata := httptest.NewServer(c.metadata())
	env := Env("AWS_EC2_METADATA_DISABLED=false",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata.URL, // Nomad 1.9.5 and later
		"AWS_ENV_URL="+metadata.URL+"/latest")
	n := c.nomad
	config := nomadConfig{
		Name:       c.Name,
		Datacenter: c.Datacenter,
		Dir:        dir,
		Ports:      ports,
		ACL:        n.Token != "",
		Client:     &c.NodeSpec,
		ServerRPC:  n.rpc.addr,
	}
	process, err := config.start(n.bin, env, n.clientLog)
	c.stop = sync.OnceFunc(func() {
		if process != nil {
			process.kill()
		}
		metadata.Close()
		_ = ports.claim.Close()
	})
	return err
}

// metadata is the instance metadata service, from which Nomad's own fingerprinter learns where it runs.
func (s NodeSpec) metadata() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		const ttl = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
		w.Header().Set(ttl, r.Header.Get(ttl))
		_, _ = io.WriteString(w, "token")
	})
	if s.InstanceID == "" {
		return mux
	}
	for path, value := range map[string]string{
		"ami-id":                      "ami-00000000000000000",
		"instance-id":                 s.InstanceID,
		"instance-type":               s.InstanceType,
		"placement/availability-zone": s.Zone,
	} {
		mux.HandleFunc("GET /latest/meta-data/"+path, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, value)
		})
	}
	return mux
}
