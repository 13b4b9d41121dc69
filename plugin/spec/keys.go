package spec

import (
	"strconv"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
)

// The keys that are also named outside the table.
const (
	keyPool           = "aws_pool_name"
	keyWindow         = "replace_window"
	keyWindowLength   = "replace_window_duration"
	keyWindowTimeZone = "replace_window_time_zone"
	keyGroup          = "aws_asg_name"
	keyDryRun         = "dry-run"
	keyProtection     = "scale_in_protection"
	keySpareFor       = "spare_for"
	keyMaxAge         = "node_max_age"
	keyAccessKeyID    = "aws_access_key_id"
	keySecretKey      = "aws_secret_access_key"
	keySessionToken   = "aws_session_token"
	keyMetricsAddress = "metrics_address"
	keyNomadAddress   = "nomad_address"
	keyClientCert     = "nomad_client-cert"
	keyClientKey      = "nomad_client-key"
)

// These say what to do in place of a key that an Auto Scaling group refuses.
const (
	setOnGroup        = "set that on the group"
	useMixedPolicy    = "give the group a mixed instances policy"
	useMaxSize        = "set the group's maximum size"
	scheduleRefreshes = "start instance refreshes on a schedule"
	noDataVolumes     = "they cannot have data volumes, so remove the key"
)

// keys is the table of a policy's target block, bound to the fields of s.
func (s *Spec) keys() []key {
	return []key{
		{name: keyPool, field: into(&s.Pool, poolName), required: "workers", inGroup: "leave it out"},
		{
			name:     "aws_launch_template",
			field:    into(&s.Template, template),
			required: "nomad-client",
			inGroup:  setOnGroup,
		},
		{
			name:    "aws_launch_template_version",
			field:   into(&s.Version, version),
			preset:  "$Default",
			inGroup: setOnGroup,
		},
		{
			name:     "aws_subnet_ids",
			field:    into(&s.Subnets, subnets),
			required: "subnet-0a1b2c3d,subnet-4e5f6a7b",
			inGroup:  setOnGroup,
		},
		{name: keyTypes, field: into(&s.Types, instanceTypes(maxTypes)), inGroup: useMixedPolicy},
		{
			name:    keyExcludedTypes,
			field:   into(&s.ExcludedTypes, instanceTypes(maxExcludedTypes)),
			inGroup: useMixedPolicy,
		},
		{name: keyVCPUs, field: into(&s.VCPUs, vcpuRange), inGroup: useMixedPolicy},
		{name: keyMemory, field: into(&s.MemoryGiB, memoryRange), inGroup: useMixedPolicy},
		{
			name:    "aws_capacity_types",
			field:   into(&s.Markets, markets),
			preset:  string(cloud.OnDemand),
			inGroup: useMixedPolicy,
		},
		{
			name:    "aws_allocation_strategy",
			field:   into(&s.LowestPrice, allocation),
			preset:  "prioritized",
			inGroup: useMixedPolicy,
		},
		{name: "aws_on_demand_base", field: into(&s.OnDemandBase, Count), preset: "0", inGroup: useMixedPolicy},
		{
			name:    "aws_target_group_arns",
			field:   into(&s.TargetGroups, targetGroups),
			inGroup: "attach the target groups to the group",
		},
		{name: "aws_tags", field: into(&s.Tags, tags), inGroup: "have the group propagate the tags"},

		{name: keyVolumeSize, field: into(&s.DataVolume.SizeGiB, volumeSize), inGroup: noDataVolumes},
		{name: keyVolumeType, field: into(&s.DataVolume.Type, volumeType), preset: "gp3", inGroup: noDataVolumes},
		{
			name:    keyVolumeIOPS,
			field:   into(&s.DataVolume.IOPS, between(minVolumeIOPS, maxVolumeIOPS)),
			inGroup: noDataVolumes,
		},
		{
			name:    keyVolumeThroughput,
			field:   into(&s.DataVolume.Throughput, between(minVolumeThroughput, maxVolumeThroughput)),
			inGroup: noDataVolumes,
		},
		{name: keyVolumeKMSKey, field: into(&s.DataVolume.KMSKey, kmsKey), inGroup: noDataVolumes},
		{name: keyVolumeDevice, field: into(&s.DataVolume.Device, device), preset: "/dev/sdf", inGroup: noDataVolumes},

		{name: sdk.TargetConfigKeyClass, field: into(&s.NodeClass, text)},
		{name: sdk.TargetConfigKeyDatacenter, field: into(&s.Datacenter, text)},
		{name: sdk.TargetConfigKeyNodePool, field: into(&s.NodePool, text)},

		{
			name:   sdk.TargetConfigNodeSelectorStrategy,
			field:  into(&s.Selector, selector),
			preset: string(scaleutils.LeastBusy),
		},
		{name: sdk.TargetConfigKeyDrainDeadline, field: into(&s.DrainDeadline, duration), preset: "15m"},
		{name: sdk.TargetConfigKeyIgnoreSystemJobs, field: into(&s.IgnoreSystemJobs, boolean), preset: "false"},
		{name: sdk.TargetConfigKeyNodePurge, field: into(&s.Purge, boolean), preset: "false"},
		{name: "node_filter_ignore_init", field: into(&s.IgnoreInit, boolean), preset: "false"},
		{name: "node_filter_ignore_drain", field: into(&s.IgnoreDrain, boolean), preset: "false"},
		{name: "node_filter_ignore_ineligible", field: into(&s.IgnoreIneligible, boolean), preset: "false"},
		{name: "node_fit_check", field: into(&s.FitCheck, boolean), preset: "true"},
		{name: "node_protect_batch", field: into(&s.ProtectBatch, boolean), preset: "true"},
		{name: "node_finish_batch", field: into(&s.FinishBatch, boolean), preset: "false"},

		{name: "node_disposable_volumes", field: into(&s.DisposableVolumes, volumeNames)},
		{name: "node_join_timeout", field: into(&s.JoinTimeout, duration), preset: "10m"},
		{name: "min_count", field: into(&s.MinCount, Count), preset: "0"},
		{
			name:    "min_per_zone",
			field:   into(&s.MinPerZone, Count),
			preset:  "0",
			inGroup: "set the group's minimum size, which it spreads over its zones",
		},
		{name: "max_vcpus", field: into(&s.MaxVCPUs, between(1, maxVCPULimit)), inGroup: useMaxSize},
		{name: "max_hourly_cost", field: into(&s.MaxHourlyCost, hourlyCost), inGroup: useMaxSize},
		{name: "min_job_priority", field: into(&s.MinPriority, between(1, maxJobPriority))},
		{name: "node_idle_time", field: into(&s.IdleTime, duration), preset: "5m"},
		{name: "spare_nodes", field: into(&s.Spare, amount), preset: "0"},
		{name: keySpareFor, field: into(&s.SpareFor, spareFor)},
		{
			name:    "replace_drifted",
			field:   into(&s.ReplaceDrifted, boolean),
			preset:  "false",
			inGroup: "start an instance refresh",
		},
		{name: keyMaxAge, field: into(&s.MaxAge, age), inGroup: "set the group's maximum instance lifetime"},
		{
			name:    "zone_rebalance",
			field:   into(&s.Rebalance, boolean),
			preset:  "false",
			inGroup: "leave the group's AZRebalance on, with aws_lifecycle_hook",
		},
		{name: "consolidate", field: into(&s.Consolidate, boolean), preset: "false", inGroup: useMixedPolicy},
		{name: keyWindow, field: into(&s.Window, cron), inGroup: scheduleRefreshes},
		{name: keyWindowLength, field: into(&s.WindowLength, windowLength), inGroup: scheduleRefreshes},
		{name: keyWindowTimeZone, field: into(&s.WindowTimeZone, timeZone), preset: "UTC", inGroup: scheduleRefreshes},
		{
			name:    "max_surge",
			field:   into(&s.MaxSurge, amount),
			preset:  "10%",
			inGroup: "set the group's instance maintenance policy",
		},

		{name: keyDryRun, field: into(&s.DryRun, dryRun), preset: "false", verbatim: true},

		{name: keyGroup, field: into(&s.ASG, groupName), required: "workers", groupOnly: true},
		{name: "aws_lifecycle_hook", field: into(&s.Hook, groupName), groupOnly: true},
		{name: "ignore_asg_events", field: into(&s.IgnoreActivities, boolean), preset: "false", groupOnly: true},
		{name: keyProtection, field: into(&s.Protection, optional(boolean)), groupOnly: true},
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
		{name: keyMetricsAddress, field: into(&c.MetricsAddress, listenAddress)},

		{name: "aws_credential_provider", field: into(&c.InstanceRole, credentialProvider), groupOnly: true},
		{name: keyProtection, field: into(&c.Protection, boolean), preset: "false", groupOnly: true},
		// aws-asg polls this many times for a change to show. This plugin does not poll, and ignores the value.
		{name: "retry_attempts", field: into(new(int), strconv.Atoi), groupOnly: true},

		// The agent has acted on this key by the time that the plugin sees it.
		{
			name:   plugins.ConfigKeyNomadConfigInherit,
			field:  into(new(bool), strictBoolean),
			preset: "true", verbatim: true,
		},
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

// leftovers are the keys of the aws-asg target that mean nothing outside an Auto Scaling group.
// Each value says what to use instead.
var leftovers = map[string]string{
	"aws_asg_name":            "aws_pool_name makes this a pool of the plugin's own; remove one of the two",
	"aws_credential_provider": "remove it, and the AWS SDK's default chain finds the instance's role",
	"retry_attempts":          "remove it; the plugin follows each launch and removal to its end",
	"scale_in_protection":     `set the meta scale_in_protected = "true" on a node, job or group instead`,
	"ignore_asg_events":       "use node_filter_ignore_init to report ready while instances boot",
}
