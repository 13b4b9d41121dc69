#!/bin/bash
# User data for the launch template. The image must hold Nomad and its systemd unit.
#
# Nomad reads the instance's ID and zone from the metadata service, and the
# plugin matches nodes to instances by that ID. So leave the service switched on.
set -euo pipefail

# An image that was made from a running client would give every instance the same node ID.
systemctl stop nomad
rm -rf /opt/nomad/data/client

cat >/etc/nomad.d/nomad.hcl <<'HCL'
datacenter = "dc1"
data_dir   = "/opt/nomad/data"

client {
  enabled = true

  # The policy's node_class.
  node_class = "services"

  # Finds the servers by tag. The instance's role needs ec2:DescribeInstances.
  server_join {
    retry_join = ["provider=aws tag_key=nomad-role tag_value=server"]
  }

  # Room for the operating system, which the plugin's fit check also leaves.
  reserved {
    cpu    = 200
    memory = 512
  }
}

acl {
  enabled = true
}
HCL

systemctl enable --now nomad
