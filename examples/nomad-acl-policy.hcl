# What the plugin and the agent's Nomad APM need.
#
#   nomad acl policy apply autoscaler nomad-acl-policy.hcl
#   nomad acl token create -name autoscaler -policy autoscaler

# To read, drain and purge nodes.
node {
  policy = "write"
}

# To see all the work on a node. While a namespace is hidden, no node is removed.
# If jobs use dynamic host volumes (Nomad 1.10 and later), add "host-volume-read".
# For policies in Nomad jobs, add "list-scaling-policies" and "read-scaling-policy".
namespace "*" {
  capabilities = ["read-job"]
}

# To learn whether the scheduler spreads or preempts. Without this, the plugin assumes that it does neither.
operator {
  policy = "read"
}
