package report

import "aws-ec2/plugin/plan/reason"

const (
	nothingToDo = "Nothing. It goes on by itself."
	orderAdvice = "Nothing. The plugin is carrying out an operator's order to retire or release it."
	retryAdvice = "Mend the cause. Then wait, or run aws-ec2 retry."
	forceAdvice = "To give that up, run aws-ec2 retire -force."
)

// advice says what an operator can do about a reason.
var advice = map[reason.Reason]string{
	reason.Paused:     "Run aws-ec2 resume.",
	reason.NotWaiting: "If it should be running, check its name and run nomad job status.",
	reason.OtherPool:  "Ask your other pools. If none takes the job, correct what it asks for, or add a pool.",

	reason.NotAsked:  "Look at the policy's checks. To replace this very node, run aws-ec2 retire.",
	reason.Idle:      "Nothing. A shorter node_idle_time, or a shorter cooldown, would remove it sooner.",
	reason.NotIdle:   "Nothing, while the work needs it.",
	reason.SpareRoom: "Lower spare_nodes or spare_for.",
	reason.Floor:     "Lower the floor that is named above.",
	reason.LastNode:  "Nothing. It goes only if the pool scales to 0.",

	reason.NoRoom:         "Have the job ask for less, or give it room: a larger instance type, or more nodes.",
	reason.NoMatch:        "Change what the job asks for, or give it nodes that have that.",
	reason.Unjudged:       "Run aws-ec2 check, and look for failed reads in aws-ec2 history.",
	reason.HiddenWork:     "Give the agent's token the right to read every namespace.",
	reason.Deployment:     "Promote, fail or finish the job's deployment.",
	reason.MigrateBlocked: "Get the job's other allocations healthy, or raise migrate.max_parallel.",
	reason.NomadQuota:     "Raise the quota in Nomad.",
	reason.LowPriority:    "Raise the job's priority, or lower min_job_priority.",
	reason.PoolLimit:      "Raise max_vcpus or max_hourly_cost.",
	reason.GroupMaximum:   "Raise the group's maximum size.",

	reason.Protected:            "Remove the protection. " + forceAdvice,
	reason.HostVolume:           "Move the data, or name the volume in node_disposable_volumes. " + forceAdvice,
	reason.HostsAgent:           "Move the autoscaler to another node.",
	reason.BatchWork:            "Wait for the batch work to end, or stop it.",
	reason.OperatorHeld:         "Make the node eligible to keep it, or run aws-ec2 retire to replace it.",
	reason.TerminationProtected: "Turn its termination protection off. Then run aws-ec2 retry.",
	reason.TerminateDenied:      "Give the plugin's role the right that is named above. Then run aws-ec2 retry.",
	reason.NodeNotReady: "Look at the Nomad client's log on the instance. " +
		"To keep it for a post-mortem, run aws-ec2 release.",

	reason.Resting:       retryAdvice,
	reason.BackingOff:    retryAdvice,
	reason.LaunchRefused: retryAdvice,
	reason.LaunchesDying: retryAdvice,
	reason.NotJoining:    retryAdvice,
	reason.CannotLaunch:  "Run aws-ec2 check.",
	reason.OutsideWindow: "Wait for the window, or run aws-ec2 retire, which needs none.",
	reason.SurgeLimit:    "Wait for its turn. If max_surge is 0, raise it.",

	reason.Retired:       orderAdvice,
	reason.RetiredMember: orderAdvice,
	reason.Surplus:       nothingToDo,
	reason.Drifted:       nothingToDo,
	reason.MaxAge:        nothingToDo,

	reason.Deregistering: nothingToDo,
	reason.TrafficTurn:   nothingToDo,
	reason.Draining:      "Nothing. To stop the removal, run aws-ec2 pause.",
	reason.TasksStopping: nothingToDo,
	reason.DiskMigrating: nothingToDo,
	reason.VolumeClaimed: nothingToDo,
	reason.MovePending:   nothingToDo,
	reason.HealthPending: nothingToDo,
	reason.ShuttingDown:  nothingToDo,
	reason.WorkMoving:    nothingToDo,
	reason.Interrupted:   "Nothing. EC2 is taking the instance.",
}

func adviceFor(why reason.Reason) string {
	switch {
	case advice[why] != "":
		return advice[why]
	case why.Has(reason.NeedsNoPerson | reason.RoomComing):
		return nothingToDo
	}
	return "See " + string(why) + " in the manual's list of reasons."
}
