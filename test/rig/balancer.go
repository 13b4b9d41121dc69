package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"aws-ec2/test/fakeec2"
)

// AddTargetGroup makes a group named "web", which the example IAM policies allow, and returns its ARN.
// If passes is not nil, it decides each health check of each target.
func (w *World) AddTargetGroup(g fakeec2.TargetGroup, passes func(instanceID string) bool) string {
	g.Name = "web"
	w.Allow("iam-policy-optional.json")
	arn := w.EC2.AddTargetGroup(g)
	if passes != nil {
		w.every(100*time.Millisecond, func() { w.EC2.CheckTargets(arn, passes) })
	}
	return arn
}

// every calls do again and again, until it is stopped or the test ends.
func (w *World) every(pause time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var loop conc.WaitGroup
	loop.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			do()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		loop.Wait()
	})
	w.t.Cleanup(stop)
	return stop
}

// Answers reports whether a GET of the address succeeds.
func Answers(address string) error {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + address)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

// SendRequests plays a load balancer under a steady load: each request goes to the group's next
// target, and none is tried again. The returned function stops the load, and reports on the requests.
func (w *World) SendRequests(arn string, addressOf func(instanceID string) string) func() (sent int, lost []string) {
	var sent int
	var lost []string
	stop := w.every(20*time.Millisecond, func() {
		routes := w.EC2.Routes(arn)
		sent++
		if len(routes) == 0 {
			lost = append(lost, "no target")
			return
		}
		id := routes[sent%len(routes)]
		if Answers(addressOf(id)) != nil {
			lost = append(lost, fmt.Sprint(time.Now().Format(time.StampMilli), " ", id))
		}
	})
	return func() (int, []string) {
		stop()
		return sent, lost
	}
}
