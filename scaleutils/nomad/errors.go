package nomad

import (
	"errors"
	"net/http"

	"github.com/hashicorp/nomad/api"
)

// Forbidden reports whether Nomad refused the token.
func Forbidden(err error) bool { return HasStatus(err, http.StatusForbidden) }

// NotFound reports whether Nomad has no such object.
func NotFound(err error) bool { return HasStatus(err, http.StatusNotFound) }

// HasStatus reports whether Nomad answered with that HTTP status.
func HasStatus(err error, status int) bool {
	reply, ok := errors.AsType[api.UnexpectedResponseError](err)
	return ok && reply.StatusCode() == status
}
