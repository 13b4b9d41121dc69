package scene

import (
	"cmp"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// setForAnswers has the verbs for what a pass has asked, and for what EC2 has answered. The pass began now, unless a
// line says otherwise.
func (s *Scene) setForAnswers(verb string, args []string, opts options) {
	snap := &s.Snapshot
	switch verb {
	case "began": // began DURATION
		snap.Began = s.ago(args[0])
	case "listed": // listed DURATION, since the pass's own listing
		snap.Asked.Listed = s.ago(args[0])
	case "servers": // servers [ID,ID] [former=ID]
		snap.Servers = nomad.Servers{
			Current: commaList(lo.FirstOrEmpty(args)),
			Former:  []string{opts["former"]},
		}
		snap.ServersFault = lo.Ternary(snap.Servers.Known(), "", "no answer")
	case "disputed": // disputed ID DURATION
		snap.Disputed = map[string]time.Time{args[0]: s.ago(args[1])}
	case "runs-on": // runs-on ID
		snap.Self.Instance = args[0]
	case "taken": // taken SERIAL ago=
		answer := roster.LaunchAnswer{
			Launch: cloud.Launch{ID: args[0] + ".x", Count: 1},
			Err:    &cloud.Error{Class: cloud.TokenInUse},
			At:     s.ago(opts["ago"]),
		}
		snap.LaunchAnswers = append(snap.LaunchAnswers, answer)
	case "suspected": // suspected ZONE DURATION
		snap.Suspected = map[string]time.Time{args[0]: s.ago(args[1])}
	case "impaired": // impaired ID DURATION
		notice := cloud.Notice{Instance: args[0], Impaired: true, At: s.ago(args[1]), Code: "system"}
		snap.Notices = append(snap.Notices, notice)
	case "first-listed": // first-listed DURATION
		snap.FirstListed = s.ago(args[0])
	case "heartbeat": // heartbeat ID ago= [denied]
		heartbeat := roster.Heartbeat{
			Sent:  s.ago(opts["ago"]),
			Taken: lo.Ternary(opts.has("denied"), time.Time{}, s.ago(opts["ago"])),
		}
		snap.Heartbeats = map[string]roster.Heartbeat{args[0]: heartbeat}
	case "busy": // busy ID ago=
		snap.Busy = map[string]time.Time{args[0]: s.ago(opts["ago"])}
	case "was-healthy": // was-healthy ID
		snap.EverHealthy = map[roster.TargetID]bool{{Group: targetGroupARN, Instance: args[0]}: true}
	case "was-held": // was-held ID
		snap.WasHeld = map[string]bool{args[0]: true}
	case "work-unread":
		snap.Work = nil
	case "policy-changed": // policy-changed DURATION
		snap.PolicyChanged = s.ago(args[0])
	case "refused": // refused CLASS zone= subnet= type= market= ago= [times=] [repeat] [image=]
		offer := cloud.Offer{
			Zone:   opts["zone"],
			Subnet: opts["subnet"],
			Type:   cmp.Or(opts["type"], "m5.large"),
			Market: cloud.Market(cmp.Or(opts["market"], "on-demand")),
		}
		answer := roster.LaunchAnswer{
			Launch: cloud.Launch{ID: "x", Zone: opts["zone"], Count: 1},
			Repeat: opts.has("repeat"),
			At:     s.ago(cmp.Or(opts["ago"], "0")),
		}
		if opts.has("image") {
			answer.Launch.Source = cloud.Source{
				Template: snap.Template.Template,
				Version:  snap.Template.Version,
				Image:    opts["image"],
			}
		}
		answer.Refusals = []cloud.Refusal{cloud.Refuse(offer, errorOf(args[0]))}
		for range s.number(cmp.Or(opts["times"], "1")) {
			snap.LaunchAnswers = append(snap.LaunchAnswers, answer)
		}
	case "unsettled": // unsettled zone= ago= [types=]
		sent := s.ago(opts["ago"])
		launch := cloud.Launch{
			ID:     "x",
			Zone:   opts["zone"],
			Count:  1,
			Market: cloud.OnDemand,
			Types:  strings.Split(opts["types"], ","),
		}
		snap.Unsettled = append(snap.Unsettled, roster.SentLaunch{Launch: launch, First: sent, Last: sent})
	case "terminations-failed": // terminations-failed COUNT ago=
		snap.FailedTerminations = s.number(args[0])
		snap.LastTermination = s.ago(opts["ago"])
	}
}
