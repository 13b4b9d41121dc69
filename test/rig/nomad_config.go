package rig

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"text/template"
	"time"
)

//go:embed nomad.hcl.tmpl
var nomadConfigText string

var nomadConfigTemplate = template.Must(template.New("nomad.hcl").Parse(nomadConfigText))

// nomadConfig describes one Nomad agent: a server, or a real client.
type nomadConfig struct {
	Name, Datacenter string
	Dir              string
	Ports            ports
	ACL              bool

	Server *NomadOptions

	Client    *NodeSpec
	ServerRPC string
}

func (nomadConfig) OS() string { return runtime.GOOS }

func (c nomadConfig) start(bin string, env []string, log *Log, flags ...string) (*process, error) {
	var text bytes.Buffer
	if err := nomadConfigTemplate.Execute(&text, c); err != nil {
		return nil, err
	}
	if err := writeFile(filepath.Join(c.Dir, "nomad.hcl"), text.Bytes()); err != nil {
		return nil, err
	}
	return startProcess(c.Dir, env, log, bin, append([]string{"agent", "-config", "nomad.hcl"}, flags...)...)
}

// writeCertificate writes cert.pem, which is its own authority, and key.pem.
func writeCertificate(dir string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	self := &x509.Certificate{
		NotAfter:              time.Now().Add(24 * time.Hour),
		DNSNames:              []string{"localhost", "server.global.nomad"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	self.Subject.CommonName = "server.global.nomad"
	certDER, certErr := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return errors.Join(
		certErr,
		keyErr,
		writeFile(filepath.Join(dir, "cert.pem"), certPEM),
		writeFile(filepath.Join(dir, "key.pem"), keyPEM),
	)
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
