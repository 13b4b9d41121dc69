package stateful_test

import (
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
)

func (p *pool) sizes() []int {
	return lo.Map(p.volumes, func(id string, _ int) int { return p.EC2.Volume(id).SizeGiB })
}

func theSizeIsRaised(p *pool) {
	sizesAtEachCall := make(chan []int, poolSize)
	p.EC2.Inject(fakeec2.Fault{
		Action: "ModifyVolume",
		Times:  poolSize,
		Before: func(fakeec2.Call) { sizesAtEachCall <- p.sizes() },
	})

	p.Set("aws_data_volume_size", "20")

	p.Until("every volume to grow", func() bool { return lo.Min(p.sizes()) == 20 })
	for _, want := range [][]int{{10, 10, 10}, {20, 10, 10}, {20, 20, 10}} {
		assert.Equal(p.t, want, <-sizesAtEachCall, "one grows at a time")
	}
	assert.Equal(p.t, poolSize, p.resizes())
	p.recovers()
}

// resizes counts the requests to modify a volume, apart from dry runs.
func (p *pool) resizes() int {
	return lo.CountBy(p.EC2.Writes(), func(c fakeec2.Call) bool { return c.Action == "ModifyVolume" })
}

func theSizeIsLowered(p *pool) {
	modified := p.resizes()

	p.Set("aws_data_volume_size", "15")

	p.asksForAPerson("volume-size", "cannot shrink")
	p.Look()
	assert.Contains(p.t,
		p.faults(),
		`aws_data_volume_size = "15" is less than `+p.volumes[0]+` has, and a volume cannot shrink; write "20"`,
	)
	assert.Equal(p.t, modified, p.resizes())
	p.Set("aws_data_volume_size", "20")
	p.recovers()
}

func theKeysAreRemoved(p *pool) {
	t := p.t
	launched := len(p.EC2.Instances())
	p.Set("aws_data_volume_size", "", "replace_drifted", "true")
	p.retire(0)

	p.Look()
	assert.Contains(t, p.HeldBack(1), "host-volume")

	p.recovers()
	assert.Len(t, p.EC2.Instances(), launched)
	assert.Equal(t, []int{20, 20, 20}, p.sizes())
}
