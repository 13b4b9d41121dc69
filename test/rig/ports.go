package rig

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// The blocks lie below Nomad's dynamic ports and the kernel's ephemeral ones,
// so that no connection takes a port between our check and the child's bind.
const (
	firstPort  = 11000
	portBlocks = 2000
	blockSize  = 4
)

// ports are three free ports for one program.
type ports struct {
	HTTP, RPC, Serf int
	// claim listens on the block's first port, which keeps other test processes out of the block.
	claim io.Closer
}

func claimPorts() (ports, error) {
	for _, block := range rand.Perm(portBlocks) {
		first := firstPort + block*blockSize
		claim, err := net.Listen("tcp", loopback(first))
		if err != nil {
			continue
		}
		if free(first+1) && free(first+2) && free(first+3) {
			return ports{HTTP: first + 1, RPC: first + 2, Serf: first + 3, claim: claim}, nil
		}
		_ = claim.Close()
	}
	return ports{}, errors.New("no free ports on loopback")
}

func free(port int) bool {
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// FreeAddress returns a loopback address whose port nothing else takes during the test.
func FreeAddress(t T) string {
	t.Helper()
	ports, err := claimPorts()
	must(t, err, "claim a port")
	t.Cleanup(func() { _ = ports.claim.Close() })
	return loopback(ports.HTTP)
}
