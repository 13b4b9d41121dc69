// Package loopback keeps a test that opens an AWS session in its own process from reaching AWS.
// It also starts moto, an emulator of AWS, for such tests. It imports nothing of the project.
package loopback

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// Run is for TestMain. It hides the developer's AWS account and the instance's metadata
// service from the SDK, and sends whatever would leave loopback to a proxy that refuses it.
func Run(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")

	deadEnd := httptest.NewServer(http.NotFoundHandler())
	defer deadEnd.Close()
	_ = os.Setenv("HTTP_PROXY", deadEnd.URL)
	_ = os.Setenv("HTTPS_PROXY", deadEnd.URL)
	_ = os.Setenv("NO_PROXY", "127.0.0.1")
	m.Run()
}
