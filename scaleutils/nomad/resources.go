package nomad

// Resources are the amounts that add up on a node. CPU is in MHz.
type Resources struct{ CPU, MemoryMB, DiskMB int }

// Plus returns the sum of r and other.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.CPU + other.CPU, r.MemoryMB + other.MemoryMB, r.DiskMB + other.DiskMB}
}

// Minus returns what is left of r without other.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.CPU - other.CPU, r.MemoryMB - other.MemoryMB, r.DiskMB - other.DiskMB}
}

// Within reports whether r is no more than other in every dimension.
func (r Resources) Within(other Resources) bool {
	return r.CPU <= other.CPU && r.MemoryMB <= other.MemoryMB && r.DiskMB <= other.DiskMB
}

// Phase is when a task runs in the life of its allocation.
type Phase int8

// The phases. A poststart task runs beside the main ones, so it is Main.
const (
	Main Phase = iota
	Prestart
	PrestartSidecar
	Poststop
)

// Peak adds up the tasks of one allocation, of which not all run at once.
type Peak struct {
	cpu, memory [Poststop + 1]int
	pinnedCPU   int
}

// Add counts one task. The CPU of a task that reserves cores is pinned: it is
// held for the whole life of the allocation.
func (p *Peak) Add(phase Phase, cpu, memoryMB int, pinned bool) {
	p.memory[phase] += memoryMB
	if pinned {
		p.pinnedCPU += cpu
	} else {
		p.cpu[phase] += cpu
	}
}

// Total returns the most that the tasks use at once. Nomad 1.6 counts prestart
// sidecars beside poststop tasks and later versions do not; this takes the
// larger sum.
func (p *Peak) Total(diskMB int) Resources {
	most := func(in [Poststop + 1]int) int {
		return in[PrestartSidecar] + max(in[Prestart], in[Main], in[Poststop])
	}
	return Resources{CPU: most(p.cpu) + p.pinnedCPU, MemoryMB: most(p.memory), DiskMB: diskMB}
}
