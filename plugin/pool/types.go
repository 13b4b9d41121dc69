package pool

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// typesPause is how long EC2 is not asked again after it has answered, or denied the call.
const typesPause = 10 * time.Minute

// typeCatalog holds the instance types that EC2 has described. A type never changes.
type typeCatalog struct {
	reads readings[struct{}]

	mu sync.Mutex
	// byName is replaced and never changed, so snapshots share it.
	byName map[string]cloud.InstanceType
	denied bool
}

func (c *typeCatalog) known() map[string]cloud.InstanceType {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byName
}

// describeTypes waits only a moment, as a plan can do without.
func (s *Shared) describeTypes(ctx context.Context, names []string) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	c := &s.types
	names = slices.Sorted(slices.Values(names))
	_, err := c.reads.of(strings.Join(names, ",")).get(ctx, s, time.Now().Add(-typesPause), func(ctx context.Context) (struct{}, error) {
		found, err := s.clients().Cloud.InstanceTypes(ctx, names)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.byName = lo.Assign(c.byName, lo.KeyBy(found, func(t cloud.InstanceType) string { return t.Name }))
		if err == nil || cloud.AsError(err).Code != cloud.CodeUnauthorized {
			return struct{}{}, err
		}
		if !c.denied {
			c.denied = true
			s.log.Warn("may not read the sizes of instance types, so a type is known only once one of its nodes has joined; allow ec2:DescribeInstanceTypes", "error", err)
		}
		return struct{}{}, nil
	})
	if err != nil {
		s.log.once(s.log.Warn, "", "cannot read the sizes of instance types just now", "error", err)
	}
}
