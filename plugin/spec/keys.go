package spec

import (
	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
)

// The keys that are also named outside the table.
const (
	keyMaxAge       = "node_max_age"
	keyAccessKeyID  = "aws_access_key_id"
	keySecretKey    = "aws_secret_access_key"
	keySessionToken = "aws_session_token"
	keyNomadAddress = "nomad_address"
	keyClientCert   = "nomad_client-cert"
	keyClientKey    = "nomad_client-key"
)

// keys is the table of a policy's target block, bound to the fields of s.
func (s *Spec) keys() []key {
	return []key{
		{name: "aws_pool_name", field: into(&s.Pool, poolName), required: "workers"},
		{name: "aws_launch_template", field: into(&s.Template, template), required: "nomad-client"},
		{name: "aws_launch_template_version", field: into(&s.Version, version), preset: "$Default"},
		{name: "aws_subnet_ids", field: into(&s.Subnets, subnets), required: "subnet-0a1b2c3d,subnet-4e5f6a7b"},
		{name: "aws_instance_types", field: into(&s.Types, instanceTypes)},
		{name: "aws_capacity_types", field: into(&s.Markets, markets), preset: string(cloud.OnDemand)},
		{name: "aws_target_group_arns", field: into(&s.TargetGroups, targetGroups)},
		{name: "aws_tags", field: into(&s.Tags, tags)},

		{name: sdk.TargetConfigKeyClass, field: into(&s.NodeClass, text)},
		{name: sdk.TargetConfigKeyDatacenter, field: into(&s.Datacenter, text)},
		{name: sdk.TargetConfigKeyNodePool, field: into(&s.NodePool, text)},

		{name: sdk.TargetConfigNodeSelectorStrategy, field: into(&s.Selector, selector), preset: string(scaleutils.LeastBusy)},
		{name: sdk.TargetConfigKeyDrainDeadline, field: into(&s.DrainDeadline, duration), preset: "15m"},
		{name: sdk.TargetConfigKeyIgnoreSystemJobs, field: into(&s.IgnoreSystemJobs, boolean), preset: "false"},
		{name: sdk.TargetConfigKeyNodePurge, field: into(&s.Purge, boolean), preset: "false"},
		{name: "node_filter_ignore_init", field: into(&s.IgnoreInit, boolean), preset: "false"},
		{name: "node_filter_ignore_drain", field: into(&s.IgnoreDrain, boolean), preset: "false"},
		{name: "node_filter_ignore_ineligible", field: into(&s.IgnoreIneligible, boolean), preset: "false"},
		{name: "node_fit_check", field: into(&s.FitCheck, boolean), preset: "true"},
		{name: "node_protect_batch", field: into(&s.ProtectBatch, boolean), preset: "true"},
		{name: "node_finish_batch", field: into(&s.FinishBatch, boolean), preset: "false"},

		{name: "node_join_timeout", field: into(&s.JoinTimeout, duration), preset: "10m"},
		{name: "min_count", field: into(&s.MinCount, Count), preset: "0"},
		{name: "min_per_zone", field: into(&s.MinPerZone, Count), preset: "0"},
		{name: "node_idle_time", field: into(&s.IdleTime, duration), preset: "5m"},
		{name: "spare_nodes", field: into(&s.Spare, amount), preset: "0"},
		{name: "replace_drifted", field: into(&s.ReplaceDrifted, boolean), preset: "false"},
		{name: keyMaxAge, field: into(&s.MaxAge, age)},
		{name: "zone_rebalance", field: into(&s.Rebalance, boolean), preset: "false"},
		{name: "max_surge", field: into(&s.MaxSurge, amount), preset: "10%"},

		{name: "dry-run", field: into(&s.DryRun, dryRun), preset: "false", verbatim: true},
	}
}

// keys is the table of the agent's target block, bound to the fields of c.
func (c *Connection) keys() []key {
	nomad, tls := &c.Nomad, c.Nomad.TLSConfig
	return []key{
		{name: "aws_region", field: into(&c.AWS.Region, region)},
		{name: keyAccessKeyID, field: into(&c.AWS.AccessKeyID, text), secret: true},
		{name: keySecretKey, field: into(&c.AWS.SecretAccessKey, text), secret: true},
		{name: keySessionToken, field: into(&c.AWS.SessionToken, text), secret: true},
		{name: "aws_role_arn", field: into(&c.AWS.RoleARN, roleARN)},

		// The agent has acted on this one by the time that the plugin sees it.
		{name: plugins.ConfigKeyNomadConfigInherit, field: into(new(bool), strictBoolean), preset: "true", verbatim: true},
		{name: keyNomadAddress, field: into(&nomad.Address, address)},
		{name: "nomad_region", field: into(&nomad.Region, text)},
		{name: "nomad_namespace", field: into(&nomad.Namespace, text)},
		{name: "nomad_token", field: into(&nomad.SecretID, text), secret: true},
		{name: "nomad_http-auth", field: into(&nomad.HttpAuth, basicAuth), secret: true, verbatim: true},
		{name: "nomad_ca-cert", field: into(&tls.CACert, path), secret: true},
		{name: "nomad_ca-path", field: into(&tls.CAPath, path), secret: true},
		{name: keyClientCert, field: into(&tls.ClientCert, path), secret: true},
		{name: keyClientKey, field: into(&tls.ClientKey, path), secret: true},
		{name: "nomad_tls-server-name", field: into(&tls.TLSServerName, text)},
		{name: "nomad_skip-verify", field: into(&tls.Insecure, boolean)},
		{name: "nomad_block-query-wait-time", field: into(&nomad.WaitTime, duration)},
	}
}

// agentKeys are what the agent adds to a policy's target block. All but the
// first come with a policy that is stored in a Nomad job.
var agentKeys = []string{
	shared.PluginConfigKeyGRPCTimeout,
	sdk.TargetConfigKeyNamespace, sdk.TargetConfigKeyJob, sdk.TargetConfigKeyTaskGroup, "Task",
}

// leftovers are the keys of the aws-asg target that mean nothing here, each
// with what to use instead.
var leftovers = map[string]string{
	"aws_asg_name":            "there is no Auto Scaling group; use aws_pool_name, aws_launch_template and aws_subnet_ids",
	"aws_credential_provider": "remove it, and the AWS SDK's default chain finds the instance's role",
	"retry_attempts":          "remove it; the plugin follows each launch and removal to its end",
	"scale_in_protection":     `set the meta scale_in_protected = "true" on a node, job or group instead`,
	"ignore_asg_events":       "use node_filter_ignore_init to report ready while instances boot",
}
