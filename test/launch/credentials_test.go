package launch_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	webRole    = "arn:aws:iam::123456789012:role/web-identity"
	scalerRole = "arn:aws:iam::123456789012:role/scaler"
)

func TestEmptyKeysLeaveTheChoiceToTheDefaultChain(t *testing.T) {
	p := newPool(t)
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("identity"), 0o600))
	config := p.PluginConfig()
	config["aws_access_key_id"] = ""
	config["aws_secret_access_key"] = ""
	env := append(p.EC2.Env(),
		"AWS_ACCESS_KEY_ID=",
		"AWS_SECRET_ACCESS_KEY=",
		"AWS_WEB_IDENTITY_TOKEN_FILE="+token,
		"AWS_ROLE_ARN="+webRole,
	)
	p.Plugin = rig.StartPlugin(t, rig.PluginOptions{Config: config, Env: env})

	p.ScaleNow(1)
	assert.Equal(t, fakeec2.RoleKey(webRole), p.Fleets()[0].AccessKey)

	require.NoError(t, p.Plugin.SetConfig(p.PluginConfig("aws_role_arn", scalerRole)))
	p.ScaleNow(2)
	assert.Equal(t, fakeec2.RoleKey(scalerRole), p.Fleets()[1].AccessKey)
}

func TestHalfAKeyPairNamesTheMissingKey(t *testing.T) {
	p := newPool(t)
	const secret = "do-not-show-this"

	err := p.Plugin.SetConfig(p.PluginConfig("aws_access_key_id", "AKIAHALF"))
	assert.ErrorContains(t, err, "aws_secret_access_key")
	err = p.Plugin.SetConfig(p.PluginConfig("aws_secret_access_key", secret))

	require.ErrorContains(t, err, "aws_access_key_id")
	assert.NotContains(t, err.Error()+p.Plugin.Log.String(), secret)
}
