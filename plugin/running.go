package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/rpc"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/report"
)

// listTimeout is how long a target has to name its pools.
const listTimeout = time.Second

// Running is a pool, and the socket of the target that serves it.
type Running struct {
	Served
	socket string
}

// RunningPools returns the pools of every target that this user runs on this machine.
func RunningPools() []Running { return poolsIn(anyFolder) }

// poolsIn asks the targets whose folders match a pattern. A target that has died or hangs serves no pool.
func poolsIn(pattern string) []Running {
	paths := sockets(pattern)
	byTarget := iter.Mapper[string, []Running]{MaxGoroutines: len(paths)}.Map(paths, func(path *string) []Running {
		var served []Served
		err := call(*path, time.Now().Add(listTimeout), "Pools", struct{}{}, &served)
		if err != nil {
			return nil
		}
		return lo.Map(served, func(s Served, _ int) Running { return Running{s, *path} })
	})
	return slices.Concat(byTarget...)
}

// Ask puts a question to the pool. config is the target block of the command's policy file.
func (r Running) Ask(ctx context.Context, q inquiry.Question, config map[string]string) (inquiry.Reply, error) {
	var reply inquiry.Reply
	request, err := json.Marshal(Request{Of: r.Served, Question: q, Config: config})
	if err != nil {
		return reply, err
	}
	var answer []byte
	deadline, _ := ctx.Deadline()
	if err := call(r.socket, deadline, "Ask", request, &answer); err != nil {
		return reply, err
	}
	err = json.Unmarshal(answer, &reply)
	return reply, err
}

// Overview returns the pool as its target last saw it.
func (r Running) Overview() (overview report.Pool, err error) {
	var answer []byte
	if err := call(r.socket, time.Now().Add(listTimeout), "Overview", r.Served, &answer); err != nil {
		return overview, err
	}
	err = json.Unmarshal(answer, &overview)
	return overview, err
}

// call calls one method of a target's Answerer, on a connection of its own.
func call(socket string, deadline time.Time, method string, args, reply any) error {
	dialer := net.Dialer{Deadline: deadline}
	conn, err := dialer.Dial("unix", socket)
	if err != nil {
		return err
	}
	client := rpc.NewClient(conn)
	defer client.Close()
	deadlineErr := conn.SetDeadline(deadline)
	callErr := client.Call(service+"."+method, args, reply)
	return errors.Join(deadlineErr, callErr)
}
