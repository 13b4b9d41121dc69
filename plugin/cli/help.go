package cli

const mainHelp = `Usage: aws-ec2 COMMAND [FLAGS] [POLICY]

aws-ec2 is a Nomad Autoscaler target plugin that keeps a pool of EC2 instances
even across zones. The agent runs it from its plugin_dir. Run by hand, it
explains a pool, and changes nothing.

Commands:
  plan      Show what scaling or upkeep would do, and why
  status    Show the pool's zones and instances
  check     Find what would fail later, each with its fix
  pools     List the region's pools, with no policy
  version   Print the version

Run "aws-ec2 COMMAND -help" for a command's flags.
`

const commonHelp = `
POLICY is an HCL or JSON file of up to 1 MiB, a folder of them, or - for
standard input. Without it, -config leads to the agent's own policies: those in
its policy folder, and in Nomad jobs. Policies for other targets are skipped.

Flags:
  -config PATH        The agent's config, a file or a folder. May be repeated.
                      Without it, the NOMAD_* and AWS_* variables apply.
  -policy NAME        Only the scaling block with this name.
  -json               Print JSON.
`

const verboseHelp = `  -verbose            Show every instance, however many there are.
`

const planHelp = `Usage: aws-ec2 plan [FLAGS] [POLICY]

Shows what the plugin would do now, and why, without doing it. That is upkeep
(filling, repair and replacement) and scaling: to -count, or else to what the
plugin's own metric would ask for, if the policy uses it.

While the cluster stays as it is, the plugin removes exactly the instances named
here, but for what only the running plugin knows: it spares the node that it
runs on, and backs off from launches and terminations that EC2 just refused.
` + commonHelp + verboseHelp + `  -count N            Plan for a pool of N instances.
  -detailed-exitcode  Exit 2 if the plan has changes.

Exits 0 with a plan, and 1 if it could not make one.
`

const statusHelp = `Usage: aws-ec2 status [FLAGS] [POLICY]

Shows the pool's zones, each instance's state, age, load and drift, what any
removal is waiting for, and the work that waits for a node. Past 50 instances, it
shows ten of each kind.
` + commonHelp + verboseHelp + `  -detailed-exitcode  Exit 2 if a pool needs a person.

Exits 0, or 1 if it could not read the pool.
`

const checkHelp = `Usage: aws-ec2 check [FLAGS] [POLICY]

Finds what would fail later, each with its fix: the policy's keys and bounds,
its metrics, the launch template, subnets and instance types, and the plugin's
rights in AWS and Nomad. Rights are tested by calls that change nothing, so run
it with the agent's credentials.
` + commonHelp + `
Exits 0 if it found no fault, 2 if it found one, and 1 if it could not finish.
`

const poolsHelp = `Usage: aws-ec2 pools [FLAGS]

Lists the region's pools from their instances' tags: size, zones, markets, and
anything amiss. It needs no policy, and does not read Nomad. A pool with no
instance is not listed, and nor is an Auto Scaling group.

Flags:
  -config PATH        The agent's config, for the region of each target block.
                      Without it, the AWS_* variables apply.
  -json               Print JSON.

Exits 0, or 1 if it could not read a region.
`
