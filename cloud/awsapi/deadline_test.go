package awsapi

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"aws-ec2/test/loopback"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { loopback.Run(m) }

func TestACallHasADeadlineThoughItsCallerSetNone(t *testing.T) {
	session, err := Open(t.Context(), Config{Region: "us-east-1", AccessKeyID: "key", SecretAccessKey: "secret"})
	require.NoError(t, err)
	var deadline time.Time
	intercept := func(o *ec2.Options) {
		o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
			deadline, _ = r.Context().Deadline()
			return nil, errors.New("not sent")
		})
	}
	began := time.Now()

	_, err = ec2.NewFromConfig(session.Config).DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{}, intercept)

	require.ErrorContains(t, err, "not sent")
	assert.WithinRange(t, deadline, began, time.Now().Add(callTimeout))
}
