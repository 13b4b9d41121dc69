package awsapi

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// callTimeout bounds one call with its retries. The SDK sets no bound itself.
const callTimeout = 30 * time.Second

// NoInstance is a well-formed instance ID that no instance has. It is for testing the right to a call that has
// no dry run.
const NoInstance = "i-00000000000000000"

// addDeadline gives every call of the SDK a deadline of callTimeout.
func addDeadline(stack *middleware.Stack) error {
	bound := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		middleware.InitializeOutput, middleware.Metadata, error,
	) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Deadline", bound), middleware.Before)
}

// PlainBodies returns an HTTP client that hides the WriteTo method of request bodies. The SDK closes a request's body
// as the reply begins, and WriteTo fails from then on. If net/http has yet to check the body for excess bytes,
// it meets that failure, and drops the connection in the middle of the reply.
func PlainBodies(next aws.HTTPClient) aws.HTTPClient {
	return smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		if r.Body != nil {
			r.Body = struct{ io.ReadCloser }{r.Body}
		}
		return next.Do(r)
	})
}
