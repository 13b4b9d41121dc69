package cli

const mainHelp = `Usage: aws-ec2 COMMAND [FLAGS] [POLICY]

aws-ec2 is a Nomad Autoscaler target plugin that keeps a pool of EC2 instances
even across zones. The agent runs it from its plugin_dir. Run it by hand to ask
about a pool, or to give the pool an order.

Commands that change nothing:
  status    Show the pool's zones and instances, and what needs a person
  plan      Show what scaling or upkeep would do, and why
  why       Say why a job waits, or why a node stays or leaves
  history   Show what the running plugin did and was refused
  pools     List the region's pools
  check     Find what would fail later, each with its fix
  version   Print the version

Commands that store an order in AWS:
  pause     Stop every removal but those that AWS forces
  resume    End a pause
  retry     End the pool's rests and back-offs
  retire    Replace one node, and terminate its instance
  release   Replace one node, and leave its instance running

Run "aws-ec2 COMMAND -help" for a command's flags, and an example.
`

const policyHelp = `
POLICY is an HCL or JSON file of up to 1 MiB, a folder of them, or - for
standard input. Without it, -config leads to the agent's own policies: those in
its policy folder, and in Nomad jobs. Policies for other targets are skipped.

Flags:
  -config PATH        The agent's config, a file or a folder. May be repeated.
                      Without it, the NOMAD_* and AWS_* variables apply.
  -policy NAME        Only the scaling block with this name.
  -json               Print JSON.
`

const viewHelp = `
The command asks the running plugin if you run it on the agent's host as the
agent's user. Elsewhere it reads AWS and Nomad, and cannot know what only the
running plugin knows: the loaded policy, idle times and what EC2 has refused.
`

const verboseHelp = `  -verbose            Fold nothing, however long the output is.
`

const directHelp = `  -direct             Read AWS and Nomad, with the policy in the file, even if
                      the running plugin could be asked.
`

const nodeHelp = `  -node NODE          A name, a node ID or an instance ID.
`

const yesHelp = `  -yes                Do not ask. With no terminal, the command never asks.
`

const forceHelp = `  -force              Give up the node's data and its protection. With no
                      terminal, this needs -yes.
`

const orderExitHelp = `
Exits 0 once the order has taken hold, 2 if it is stored and was not seen to
take hold, and 1 if it could not be stored.
`

const statusHelp = `Usage: aws-ec2 status [FLAGS] [POLICY]

Shows what needs a person, the pool's zones, and each instance's state, age, load
and drift. It also shows what each removal waits for, and the work that waits
for a node. Past 50 instances, it shows ten of each kind.
` + viewHelp + policyHelp + verboseHelp + directHelp + `  -detailed-exitcode  Exit 2 if a pool needs a person.

Exits 0, or 1 if it could not read the pool.

Example:
  aws-ec2 status -config /etc/nomad-autoscaler.d
`

const planHelp = `Usage: aws-ec2 plan [FLAGS] [POLICY]

Shows what the plugin would do now, and why, without doing it. A plan has upkeep:
filling, repair and replacement. It also scales to -count, or else to what the
plugin's own metric would ask for, if the policy uses that. It names the
policy's other checks, which it cannot evaluate.
` + viewHelp + policyHelp + verboseHelp + directHelp + `  -count N            Plan for a pool of N instances.
  -detailed-exitcode  Exit 2 if the plan has changes.

Exits 0 with a plan, and 1 if it could not make one.

Example:
  aws-ec2 plan -direct -count 4 workers.hcl
`

const whyHelp = `Usage: aws-ec2 why -job ID [FLAGS] [POLICY]
       aws-ec2 why -node NODE [FLAGS] [POLICY]

Says why a job waits for a node, or why a node stays or leaves. It also says
since when, until when, and what you can do.
` + viewHelp + policyHelp + directHelp + `  -job ID             A job's ID, or ID@NAMESPACE.
` + nodeHelp + `
Exits 0 with an answer, and 1 if a pool cannot be read or none has the node.

Example:
  aws-ec2 why -node workers-3 workers.hcl
`

const historyHelp = `Usage: aws-ec2 history [FLAGS] [POLICY]

Shows what the running plugin did and was refused, the newest last. The plugin
keeps a pool's last 500 actions and 500 conditions, until it restarts. Run the
command on the agent's host as the agent's user, or through nomad alloc exec.
` + policyHelp + verboseHelp + `
Exits 0, or 1 if it could not reach the running plugin.

Example:
  aws-ec2 history workers.hcl
`

const checkHelp = `Usage: aws-ec2 check [FLAGS] [POLICY]

Finds what would fail later, each with its fix. It looks at the policy's keys,
bounds and metrics, the launch template, the subnets and the instance types.
It tests the plugin's rights in AWS and Nomad by calls that change nothing, so
run it with the agent's credentials.
` + policyHelp + `
Exits 0 if it found no fault, 2 if it found one, and 1 if it could not finish.

Example:
  aws-ec2 check -config agent.hcl policies/
`

const poolsHelp = `Usage: aws-ec2 pools [FLAGS]

Lists the region's pools, those in trouble first: size, zones, markets, and
anything amiss. It needs no policy. It finds pools by their instances' tags, and
asks any plugin that you run on this machine. Only such a plugin knows of an
empty pool, or of an Auto Scaling group.

Flags:
  -config PATH        The agent's config, for the region of each target block.
                      Without it, the AWS_* variables apply.
  -json               Print JSON.
  -direct             Do not ask the running plugin.
` + verboseHelp + `
Exits 0, or 1 if it could not read a region.

Example:
  aws-ec2 pools -json
`

const pauseHelp = `Usage: aws-ec2 pause [FLAGS] [POLICY]

Stops the plugin from draining or terminating anything but what AWS is taking.
Nodes that were leaving return to service. The pool still grows, and still
launches successors for instances that have failed.

The pause is stored in AWS with your own credentials, so it works from anywhere,
and outlasts a restart. The command waits up to 90 seconds for it to take hold.
` + policyHelp + verboseHelp + yesHelp + `  -for TIME           End the pause by itself after this long, such as 2h.
` + orderExitHelp + `
Example:
  aws-ec2 pause -for 2h workers.hcl
`

const resumeHelp = `Usage: aws-ec2 resume [FLAGS] [POLICY]

Ends a pause. Scale-in, repair and rollouts go on from where the pool is now.
` + policyHelp + verboseHelp + yesHelp + orderExitHelp + `
Example:
  aws-ec2 resume workers.hcl
`

const retryHelp = `Usage: aws-ec2 retry [FLAGS] [POLICY]

Ends the pool's rests and back-offs, so that the plugin tries again at once.
Run it when you have mended what made a launch or a removal fail.
` + policyHelp + verboseHelp + yesHelp + orderExitHelp + `
Example:
  aws-ec2 retry workers.hcl
`

const retireHelp = `Usage: aws-ec2 retire -node NODE [FLAGS] [POLICY]

Has the plugin replace one node: it launches a successor, drains the node, and
terminates its instance. In an Auto Scaling group, the drain comes first, and
the group launches the replacement. Data or protection keeps the node, unless
you add -force. The command shows what follows, and does not wait for it.
` + policyHelp + verboseHelp + yesHelp + nodeHelp + forceHelp + `
Exits 0 once the order is stored, and 1 if it could not be.

Example:
  aws-ec2 retire -node workers-3 workers.hcl
`

const releaseHelp = `Usage: aws-ec2 release -node NODE [FLAGS] [POLICY]

Has the plugin replace one node, and leave its instance running outside the
pool, such as for a post-mortem. The instance leaves its load balancers, and its
node is drained and stays ineligible. A group's member ends up on standby.
Terminate the instance yourself when you are done with it.
` + policyHelp + verboseHelp + yesHelp + nodeHelp + forceHelp + `
Exits 0 once the order is stored, and 1 if it could not be. If the instance was
about to be terminated, the command waits, and exits 2 if the order came too late.

Example:
  aws-ec2 release -node i-0123456789abcdef0 workers.hcl
`
