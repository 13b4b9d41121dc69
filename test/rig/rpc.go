package rig

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/ugorji/go/codec"
)

// Body is a msgpack object, keyed by the field names of Nomad's own structs.
type Body map[string]any

// At returns the object under a path of keys, and makes any that is missing.
func (b Body) At(path ...string) Body {
	for _, key := range path {
		if b[key] == nil {
			b[key] = Body{}
		}
		b = b[key].(Body) //nolint:forcetypeassert // Anything else is a mistake in the calling test.
	}
	return b
}

const (
	// rpcConns is high because a connection serves one call at a time, and the
	// server holds each allocation update for 50 ms to batch it with others.
	rpcConns = 128
	// rpcNomad is the first byte of a connection that carries plain RPC.
	rpcNomad = 0x01
)

var msgpack = &codec.MsgpackHandle{}

// now is the time in the one encoding that every version of Nomad reads.
func now() []byte {
	encoded, _ := time.Now().UTC().MarshalBinary() // Only an odd time zone fails.
	return encoded
}

// rpcPool calls a server's RPC port the way that clients do.
type rpcPool struct {
	addr  string
	slots chan struct{}
	idle  chan *rpcConn
}

type rpcConn struct {
	net.Conn
	replies *codec.Decoder
}

func newRPCPool(addr string) *rpcPool {
	return &rpcPool{addr: addr, slots: make(chan struct{}, rpcConns), idle: make(chan *rpcConn, rpcConns)}
}

func (p *rpcPool) call(method, token string, args Body) error {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	conn, err := p.take()
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	body := Body{"Region": "global", "AuthToken": token}
	maps.Copy(body, args)
	if err := conn.call(method, body); err != nil {
		_ = conn.Close() // The server hangs up after any error.
		return fmt.Errorf("%s: %w", method, err)
	}
	p.idle <- conn
	return nil
}

func (p *rpcPool) take() (*rpcConn, error) {
	select {
	case conn := <-p.idle:
		return conn, nil
	default:
	}
	conn, err := net.Dial("tcp", p.addr)
	if err != nil {
		return nil, err
	}
	_, err = conn.Write([]byte{rpcNomad})
	return &rpcConn{Conn: conn, replies: codec.NewDecoder(bufio.NewReader(conn), msgpack)}, err
}

func (p *rpcPool) close() {
	for len(p.idle) > 0 {
		_ = (<-p.idle).Close()
	}
}

func (c *rpcConn) call(method string, body Body) error {
	var request []byte
	encoder := codec.NewEncoderBytes(&request, msgpack)
	err := errors.Join(
		encoder.Encode(Body{"ServiceMethod": method, "Seq": 1}),
		encoder.Encode(body),
		c.SetDeadline(time.Now().Add(Patience)))
	if err != nil {
		return err
	}
	if _, err := c.Write(request); err != nil {
		return err
	}
	var header struct{ Error string }
	if err := c.replies.Decode(&header); err != nil {
		return err
	}
	if header.Error != "" {
		return errors.New(header.Error)
	}
	return c.replies.Decode(&struct{}{})
}
