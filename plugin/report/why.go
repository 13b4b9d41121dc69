package report

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

// Answer is one answer of the why command: about a node, or about some allocations of a job.
type Answer struct {
	// What is a sentence on how the subject stands.
	What string `json:"what"`
	Note
	// Due is why a node should be replaced, or nil.
	Due *Note `json:"due"`
	// Since and Until are nil if there is no such time, or it is not known.
	Since  *time.Time `json:"since"`
	Until  *time.Time `json:"until"`
	Advice string     `json:"advice"`
}

// NewAnswer gives a reason its times, and what an operator can do about it.
func NewAnswer(what string, why, due reason.Note, since time.Time) Answer {
	return Answer{
		What:   what,
		Note:   noteOf(why),
		Due:    optionalNote(due),
		Since:  optionalTime(since),
		Until:  optionalTime(why.Until),
		Advice: adviceFor(why.Reason),
	}
}

func writeAnswers(out *page, answers []Answer) {
	for n, a := range answers {
		if n > 0 {
			out.gap()
		}
		out.prose(strong, "", a.What)
		if a.Due != nil {
			out.prose(plain, "  Due:    ", a.Due.Reason+": "+a.Due.Detail)
		}
		out.prose(plain, "  Why:    ", a.Reason+": "+a.Detail)
		if a.Since != nil {
			out.prose(plain, "  Since:  ", words.Clock(*a.Since))
		}
		out.prose(plain, "  Until:  ", lo.Ternary(a.Until == nil, "no set time", words.Clock(lo.FromPtr(a.Until))))
		out.prose(plain, "  To do:  ", a.Advice)
	}
}
