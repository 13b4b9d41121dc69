package assumptions

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"aws-ec2/cloud/awsapi"
)

const announcement = `This tests what the plugin assumes of AWS, in the account %s and the region %s.

It makes a VPC with one subnet, a launch template, a target group, an Auto Scaling
group, and five volumes of 1 or 2 GiB. It launches about 25 %s instances that nothing
can reach. That takes about 15 minutes, and should cost less than 10 US cents.

Everything has the tag %s. Whatever has that tag is deleted at the end,
also after an interrupt.

Type "yes" to go on: `

// sweepTime is how long the clean-up may take.
const sweepTime = 15 * time.Minute

// Run is a run of the whole suite in someone's account.
type Run struct {
	// Account is the ID of the account to test in. The credentials must belong to that account.
	Account string
	Image   string
	// Patience is how long a change may take to show.
	Patience time.Duration
	In       io.Reader
	Out      io.Writer
}

// Start asks for consent, furnishes the account, tests each assumption and cleans up.
func (r Run) Start(ctx context.Context, session awsapi.Session) (err error) {
	if err := r.consent(ctx, session); err != nil {
		return err
	}
	defer func() {
		fmt.Fprintln(r.Out, "Cleaning up. This takes a few minutes.")
		sweeping, cancel := context.WithTimeout(context.WithoutCancel(ctx), sweepTime)
		defer cancel()
		err = errors.Join(err, Sweep(sweeping, session, r.Patience/30))
	}()

	account, err := Furnish(ctx, session, r.Image)
	if err != nil {
		return fmt.Errorf("furnish the account: %w", err)
	}
	account.Patience = r.Patience
	failed := 0
	for _, assumption := range All() {
		failure := assumption.Test(ctx, account)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case failure == nil:
			fmt.Fprintln(r.Out, "holds:", assumption.Text)
		default:
			failed++
			fmt.Fprintf(r.Out, "FAILS: %s\n%v\n", assumption.Text, failure)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d assumptions do not hold", failed, len(All()))
	}
	return nil
}

func (r Run) consent(ctx context.Context, session awsapi.Session) error {
	identity, err := sts.NewFromConfig(session.Config).GetCallerIdentity(ctx, nil)
	if err != nil {
		return fmt.Errorf("ask whose the credentials are: %w", err)
	}
	if *identity.Account != r.Account {
		return fmt.Errorf("ACCOUNT = %q, but the credentials are for %s; nothing was made",
			r.Account, *identity.Account)
	}
	fmt.Fprintf(r.Out, announcement, r.Account, session.Region, InstanceType, Name)
	answer, _ := bufio.NewReader(r.In).ReadString('\n')
	if strings.TrimSpace(answer) != "yes" {
		return errors.New("nothing was made")
	}
	return nil
}
