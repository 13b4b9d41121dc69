package background_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/pool/background"
)

func TestCloseWaitsForWorkThatATaskStartsAsItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks := background.New(hclog.NewNullLogger())
		began := time.Now()
		tasks.Go(func() {
			<-tasks.Life.Done()
			tasks.Go(func() { time.Sleep(time.Second) })
		})

		tasks.Close()

		assert.Equal(t, time.Second, time.Since(began))
	})
}
