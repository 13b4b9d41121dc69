package rig

import (
	"time"

	"aws-ec2/test/fakeec2"
)

func (w *World) onBoot(instance fakeec2.Instance) {
	w.mu.Lock()
	held := w.holdBack
	w.mu.Unlock()
	if w.ended.Err() != nil || w.awaitsVolume(instance) || (held != nil && held(instance)) {
		return
	}
	if _, err := w.boot(instance); err != nil {
		w.t.Errorf("boot %s: %v", instance.ID, err)
	}
}

func (w *World) boot(instance fakeec2.Instance) (*Client, error) {
	spec := NodeSpec{
		InstanceID:   instance.ID,
		Zone:         instance.Zone,
		InstanceType: instance.Type,
		Market:       instance.Market,
		Class:        NodeClass,
	}
	if w.opts.Stateful {
		if err := w.mountVolume(instance, &spec); err != nil {
			return nil, err
		}
	}
	if w.opts.Node != nil {
		w.opts.Node(instance, &spec)
	}
	c := w.newClient(spec)
	start := c.play
	before := w.Client(instance.ID)
	if before != nil {
		// A client keeps its identity on the root volume, which outlives a stop.
		c.ID, c.secret = before.ID, before.secret
		start = c.replay
	}
	if w.opts.RealClients {
		start = c.startProcess
	}
	err := start()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clients[instance.ID] = c
	return c, err
}

func (w *World) onStop(instance fakeec2.Instance) {
	c := w.Client(instance.ID)
	if c == nil {
		return
	}
	if w.opts.DrainOnShutdown {
		err := c.drainItself()
		if err != nil && !purged(err) && w.ended.Err() == nil {
			w.t.Errorf("drain %s: %v", c.Name, err)
		}
	}
	c.kill()
	if w.opts.DownAfter == 0 {
		w.missHeartbeats(c)
		return
	}
	w.heartbeats.Go(func() {
		select {
		case <-time.After(w.opts.DownAfter):
			w.missHeartbeats(c)
		case <-w.ended.Done():
		}
	})
}

func (w *World) missHeartbeats(c *Client) {
	if w.Client(c.InstanceID) != c {
		return // The instance has started again.
	}
	if err := c.markDown(); err != nil {
		w.t.Errorf("take down %s: %v", c.Name, err)
	}
}

// SizeByType gives a node of m5.large the default size, and others more or less by their
// type, with its GPUs and its instance store. It is for [WorldOptions.Node].
func SizeByType(instance fakeec2.Instance, node *NodeSpec) {
	size := fakeec2.SizeOf(instance.Type)
	base := fakeec2.SizeOf("m5.large")
	node.CPU = NodeCPU * size.VCPUs / base.VCPUs
	node.Cores = size.VCPUs
	node.MemoryMB = NodeMemoryMB * size.MemoryMB / base.MemoryMB
	if size.StoreGB > 0 {
		node.DiskMB = size.StoreGB * 900 // The file system takes about a tenth.
	}
	if size.GPUs > 0 {
		node.Edit = func(body Body) {
			body.At("NodeResources")["Devices"] = []Body{{
				"Vendor":    "nvidia",
				"Type":      "gpu",
				"Name":      "Tesla T4",
				"Instances": []Body{{"ID": "gpu0", "Healthy": true}},
			}}
		}
	}
}
