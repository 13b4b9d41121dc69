package sim

// excuse is a case in which no plugin could keep a promise, because Nomad or AWS hides something from it.
type excuse struct {
	name string
	// ceiling is how often it may be needed in a thousand seeds. More than that fails the run.
	ceiling int
}

var (
	// Neither Nomad nor EC2 has a conditional write.
	changedBeforeTheWrite = excuse{"the node changed between the last read and the write", 60}
	endedByItsGroup       = excuse{"the group ended a member between the last read and the termination", 2}
	raisedInTheGap        = excuse{"another copy raised the desired capacity between the last read and the write", 1}
	// EC2's listings lag.
	untaggedLately = excuse{"the tag was removed too lately to be listed", 6}
	// Nomad does not record who cordoned a node.
	cordonedInTheGap = excuse{"an operator cordoned the node between the removal's tag and its cordon", 12}
	// Nomad keeps only a node's last drain, and drain_on_shutdown begins one.
	markerOverwritten = excuse{
		"a client's own drain replaced the marker, and no plugin that remembered it was left",
		14,
	}
	// Nomad collects allocations and nodes.
	forgottenByNomad = excuse{"Nomad forgot what kept a node before the plugin could record it", 6}
	// Nomad's drainer goes on by itself.
	drainRanOn = excuse{"a drain ran on while the plugin could not act", 2}
	// Nomad does not say where an instance that it lacks has gone.
	wrongCluster        = excuse{"an instance that was launched for the wrong cluster joined the right one", 4}
	noneShowsTheCluster = excuse{"every instance of the pool was launched for the wrong cluster, and none joined", 1}
	// A drain cannot be made conditional on another node, or on a job.
	fellInTheGap = excuse{"a member fell, or a job grew, between the last read of the work and a drain", 10}
	// Nomad shows a node as ready until it has missed its heartbeats.
	heartbeatNotMissed = excuse{"another member had died, and Nomad had yet to notice", 10}
	// EC2 lists no deleted volume, and no instance that ended an hour ago.
	lossForgotten = excuse{"EC2 had forgotten a deleted volume and its last instance", 4}
	// Nomad does not list the servers that have left it.
	serversForgotten = excuse{"every server was replaced while no plugin could renew the marks of a stateful pool", 10}
)

var excuses = []excuse{
	changedBeforeTheWrite,
	endedByItsGroup,
	raisedInTheGap,
	untaggedLately,
	cordonedInTheGap,
	markerOverwritten,
	forgottenByNomad,
	drainRanOn,
	wrongCluster,
	noneShowsTheCluster,
	fellInTheGap,
	heartbeatNotMissed,
	lossForgotten,
	serversForgotten,
}

// allowed returns how often the excuse may be needed in a number of seeds. It allows for a few unlucky seeds.
func (e excuse) allowed(seeds int) int { return 3 + e.ceiling*seeds/1000 }

func (e excuse) key() string { return "excused: " + e.name }

// excuse counts one use, and returns true.
func (w *world) excuse(e excuse) bool {
	w.seen[e.key()]++
	return true
}
