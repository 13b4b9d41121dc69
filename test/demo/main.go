// Command demo has the real autoscaler and the plugin grow, shrink and renew a
// real Nomad cluster, on a stand-in for EC2. Run it with `make demo`.
// It ends by drawing a picture of the run, to the file that DEMO_PICTURE names or to .tools/demo.svg.
//
// The demo uses the plugin as an operator does, through its binary and the files in examples/. Of the project, it
// imports only test/rig, test/fakeec2 and the names of tags in cloud.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	agentFile  = "examples/agent.hcl"
	policyFile = "examples/policies/services.hcl"
	nodeClass  = "services"
	jobID      = "web"

	// Three allocations fill a node to 69%, and the policy aims at 70%. Four fit.
	nodeMemoryMB  = 1000
	allocMemoryMB = 230
	perNode       = 3
)

// hurry has the agent take seconds where it would take minutes.
var hurry = []string{"-policy-default-evaluation-interval", "2s", "-policy-default-cooldown", "2s"}

type demo struct {
	*rig.World
	t     rig.T
	agent *rig.Agent
	began time.Time
	// name is what the progress lines call the work.
	name string
	// wanted is how many of its allocations should run.
	wanted int
	// history is what the picture is drawn from.
	history *history
}

func main() {
	rig.Main(func(t rig.T) {
		var batch *history
		rig.Scope(t, func(t rig.T) { batch = batchFromZero(t) })
		d := start(t)
		d.fill()
		d.grow()
		d.shrink()
		d.rollOut()
		d.check()
		draw(t, batch, d.history)
	})
}

func start(t rig.T) *demo {
	d := &demo{t: t, began: time.Now(), name: jobID}
	d.history = &history{title: "Services: the load triples and drops, then a new image rolls out"}
	d.World = rig.NewWorld(t, rig.WorldOptions{
		Nomad:       rig.NomadOptions{Dev: true},
		RealClients: true,
		Node: func(_ fakeec2.Instance, node *rig.NodeSpec) {
			node.Class = nodeClass
			node.MemoryMB = nodeMemoryMB
		},
	})
	d.EC2.SetTransitionTimes(2*time.Second, time.Second)
	d.agent = d.StartAgent(rig.AgentOptions{
		Config:   d.read(agentFile),
		Policies: map[string]string{"services": d.read(policyFile)},
		Flags:    hurry,
		LogLevel: "info",
	})
	heading("SERVICES, with " + policyFile)
	return d
}

func (d *demo) fill() {
	heading("1. The pool is empty. The plugin starts one instance in each zone.")
	d.watchUntil(1)
	d.submit(job(3 * perNode))
	d.watchUntil(1)
}

func (d *demo) grow() {
	heading("2. The load triples. Each new instance goes to the emptiest zone.")
	d.submit(job(9 * perNode))
	d.watchUntil(3)
}

func (d *demo) shrink() {
	heading("3. The agent is killed, and the load drops to one allocation a node. What would a scale-in do?")
	d.agent.Kill()
	// A new release, spread out, leaves work on every node, so that none is free to remove.
	release := job(3 * perNode)
	release.AddSpread(api.NewSpread("${node.unique.id}", 100, nil))
	release.TaskGroups[0].Tasks[0].Env = map[string]string{"RELEASE": "2"}
	release.TaskGroups[0].Update.MaxParallel = release.TaskGroups[0].Count
	d.submit(release)
	d.watchUntil(3)
	d.WaitDeployment(release, api.DeploymentStatusSuccessful) // Until then, no drain may move it.
	d.command("plan", "-count", "3", policyFile)

	heading("4. The agent is back. Nodes drain, and go once their work has moved.")
	d.agent.Restart()
	d.watchUntil(1)
}

func (d *demo) rollOut() {
	heading("5. The launch template gets a new version. Each successor joins before the old node drains.")
	data := fakeec2.DefaultTemplateData()
	data.Image = "ami-0123456789abcdef2"
	version := d.EC2.AddVersion(fakeec2.TemplateName, data)
	d.EC2.SetDefaultVersion(fakeec2.TemplateName, version)
	d.watch(func(v view) bool {
		drifted := slices.ContainsFunc(v.instances, func(i instance) bool { return i.Version != version })
		return v.settledAt(1) && !drifted
	})
	d.command("status", policyFile)
}

// check asks Nomad itself whether any work came to harm on the way.
func (d *demo) check() {
	harmed := d.Allocs(func(a *api.AllocationListStub) bool {
		return a.ClientStatus == api.AllocClientStatusLost || a.ClientStatus == api.AllocClientStatusFailed
	})
	moved := d.Allocs(func(a *api.AllocationListStub) bool {
		return strings.Contains(a.DesiredDescription, "migrated")
	})
	running := len(d.Allocs(rig.Running))
	queued := d.Queued()
	outcome := fmt.Sprintf("%d of %d allocations run. Drains moved %d; %d wait for a place, and %d were lost or failed",
		running, d.wanted, len(moved), queued, len(harmed))
	if running != d.wanted || queued > 0 || len(harmed) > 0 {
		d.t.Fatalf("%s", outcome)
	}
	seconds := time.Since(d.began).Seconds()
	heading(fmt.Sprintf("Passed in %.0f s: the zones went 1/1/1, 3/3/3, 1/1/1.\n%s.", seconds, outcome))
}

func job(count int) *api.Job {
	job := rig.Service(jobID, count, 100, allocMemoryMB)
	job.TaskGroups[0].Migrate.MaxParallel = new(perNode)
	return job.Constrain(api.NewConstraint("${node.class}", "=", nodeClass)) // Not on the dev agent.
}

func (d *demo) submit(job *api.Job) {
	d.Submit(job)
	d.wanted = *job.TaskGroups[0].Count
}

// command runs the plugin's binary as an operator would.
func (d *demo) command(args ...string) {
	fmt.Printf("\n$ aws-ec2 %s\n", strings.Join(args, " "))
	cmd := exec.Command(rig.PluginBin(d.t), args...)
	cmd.Dir = rig.Root(d.t)
	cmd.Env = rig.Env(slices.Concat(d.EC2.Env(), d.Env())...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		d.t.Fatalf("aws-ec2 %s: %v", args[0], err)
	}
}

func (d *demo) read(path string) string {
	text, err := os.ReadFile(filepath.Join(rig.Root(d.t), path))
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	return string(text)
}

func heading(text string) { fmt.Printf("\n%s\n", text) }
