package roster

import (
	"fmt"
	"time"

	"aws-ec2/words"
)

// impairmentTime is how long a status check must fail. A reboot fails it for less.
const impairmentTime = 2 * time.Minute

// findImpairments finds the instances whose status checks make them due for repair.
func (r builder) findImpairments() {
	r.impaired = map[string]string{}
	for _, n := range r.Notices {
		if n.Impaired && r.Spec.JoinTimeout > 0 && !r.Within(n.At, impairmentTime) {
			r.impaired[n.Instance] = fmt.Sprintf("it has failed EC2's %s status check since %s",
				n.Code, words.Clock(n.At))
		}
	}
}
