package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/report"
)

// planWait is how long an order for a whole pool waits for the plan that it shows. It goes ahead without one.
const planWait = 10 * time.Second

// orderKind is a command that writes.
type orderKind struct {
	name string
	// change gives a pool's new orders. It is nil for a command about one instance.
	change func(orders cloud.Orders, now time.Time, opts options) cloud.Orders
	// undone says why a pool's orders, as they are listed now, no longer do what was given, or returns "".
	undone func(given cloud.Orders, now inquiry.Reply) string
	// stopsRemovals is true if the order has taken hold only once no node is leaving.
	stopsRemovals bool
	releases      bool
	// olderReleaseObeys is true if a plugin of a release without orders obeys this one all the same.
	olderReleaseObeys bool
	// done is what the command says once the order has taken hold.
	done string
}

var (
	pause = orderKind{
		name: "pause",
		change: func(o cloud.Orders, now time.Time, opts options) cloud.Orders {
			return o.Pause(now, opts.pauseFor)
		},
		undone:        pauseUndone,
		stopsRemovals: true,
		done:          "The pause has taken hold. No node is leaving, but for any that AWS is taking.",
	}
	resume = orderKind{
		name:   "resume",
		change: func(o cloud.Orders, now time.Time, _ options) cloud.Orders { return o.Resume(now) },
		undone: resumeUndone,
		done:   "The pool is not paused.",
	}
	retry = orderKind{
		name:   "retry",
		change: func(o cloud.Orders, now time.Time, _ options) cloud.Orders { return o.Retried(now) },
		undone: retryUndone,
		done:   "The pool's rests and back-offs have ended.",
	}
	retire = orderKind{
		name:              "retire",
		olderReleaseObeys: true,
		done:              "The plugin replaces it and terminates it, once nothing keeps it.",
	}
	release = orderKind{
		name:     "release",
		releases: true,
		done:     "The plugin drains it and leaves it running, once nothing keeps it.",
	}
)

// order is one command for one pool, from the plan that it shows to its result.
type order struct {
	kind    orderKind
	opts    options
	subject check.Subject
	store   store
	// orders are the pool's new ones, unless the order is for one instance.
	orders cloud.Orders
	// mayEndSoon is true if the plugin may be about to terminate the one instance.
	mayEndSoon bool
	entry      report.Entry
	result     report.Order
	err        error
}

// ordering shows what an order would do, asks, and then stores it for each pool.
// A pool that fails does not keep the others from theirs.
func ordering(kind orderKind) func(Program, context.Context, options) int {
	return func(p Program, ctx context.Context, opts options) int {
		terminal, _ := p.Stdin.(*os.File)
		canAsk := terminal != nil && isTerminal(terminal)
		if opts.force && !opts.yes && !canAsk {
			return p.fail(errors.New("-force can lose data, and there is no terminal to ask on; add -yes"))
		}
		subjects, unread := p.loadSubjects(ctx, opts)
		if len(subjects) == 0 {
			return p.fail(unread)
		}
		orders, err := prepareAll(ctx, kind, opts, subjects)
		if err != nil {
			return p.fail(errors.Join(unread, err))
		}

		prepared := lo.Filter(orders, func(o *order, _ int) bool { return o.err == nil })
		asks := canAsk && !opts.yes && len(prepared) > 0
		p.showPlans(opts, prepared, asks)
		if asks && !p.agrees(kind, prepared) {
			return p.fail(errors.New("nothing was changed"))
		}
		iter.Iterator[*order]{MaxGoroutines: len(prepared)}.ForEach(prepared, func(o **order) { (*o).give(ctx) })
		return p.showResults(opts, orders, unread)
	}
}

// prepareAll returns an order for each pool that the command is for. A node is in one pool only.
func prepareAll(ctx context.Context, kind orderKind, opts options, subjects []check.Subject) ([]*order, error) {
	subjects = lo.UniqBy(subjects, func(s check.Subject) [2]string { return [2]string{s.Target, s.Spec.Owner()} })
	together := iter.Mapper[check.Subject, *order]{MaxGoroutines: len(subjects)}
	orders := together.Map(subjects, func(s *check.Subject) *order {
		o := &order{kind: kind, opts: opts, subject: *s}
		o.result = report.Order{Command: kind.name, Pool: s.Spec.Pool, StoredOn: []string{}, Warnings: []string{}}
		o.err = o.prepare(ctx)
		return o
	})
	orders = slices.DeleteFunc(orders, func(o *order) bool { return errors.Is(o.err, errOtherPool) })
	if len(orders) == 0 {
		return nil, noSuchNode(opts)
	}
	if lo.CountBy(orders, func(o *order) bool { return o.result.Instance != "" }) > 1 {
		return nil, fmt.Errorf("-node %q is in several pools; add -policy, or give the instance ID", opts.node)
	}
	return orders, nil
}

// prepare reads the pool, and plans as if the order had been given. It changes nothing.
func (o *order) prepare(ctx context.Context) (err error) {
	if err := o.subject.KeyErrors(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	o.store, err = openStore(ctx, o.subject)
	if err != nil {
		return err
	}
	if o.kind.change == nil {
		return o.planForInstance(ctx)
	}

	ctx, cancel = context.WithTimeout(ctx, planWait)
	defer cancel()
	supposed := o.kind.change(o.store.orders(), time.Now(), o.opts)
	reply, err := ask(ctx, o.opts, o.subject, inquiry.Question{Topic: inquiry.Order, Orders: supposed})
	if err != nil {
		o.result.Warnings = append(o.result.Warnings, "what follows from the order could not be shown: "+err.Error())
		return nil
	}
	if reply.WrongCluster != "" {
		return errors.New("this is the wrong Nomad cluster for the pool: " + reply.WrongCluster)
	}
	o.entry = reply.Entry
	return nil
}

func (o *order) retirement() cloud.Retirement {
	return cloud.Retirement{Force: o.opts.force, Release: o.kind.releases}
}

func (o *order) planForInstance(ctx context.Context) error {
	question := inquiry.Question{Topic: inquiry.Order, Node: o.opts.node, Retirement: o.retirement()}
	reply, err := ask(ctx, o.opts, o.subject, question)
	switch {
	case err != nil:
		return err
	case reply.Instance == "":
		return errOtherPool
	case o.kind.releases && reply.Taken:
		return fmt.Errorf("AWS is taking %s, so it cannot be kept", reply.Instance)
	case o.kind.releases && o.subject.Spec.Stateful():
		return errors.New("a member of a stateful pool cannot be released, as its successor needs its data volume; " +
			"for a post-mortem, take a snapshot of its disks, and then run retire")
	}
	o.entry = reply.Entry
	o.result.Instance = reply.Instance
	o.mayEndSoon = reply.MayEndSoon
	return nil
}

// give stores the order, and waits for it to take hold.
func (o *order) give(ctx context.Context) {
	writing, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	// The operator may have taken long to answer, and the pool or its orders may have changed.
	o.store, o.err = openStore(writing, o.subject)
	if o.err != nil {
		return
	}
	if o.kind.change == nil {
		o.err = o.store.writeRetirement(writing, o.result.Instance, o.retirement(), &o.result)
	} else {
		o.orders = o.kind.change(o.store.orders(), time.Now(), o.opts)
		o.err = o.store.writeOrders(writing, o.orders, &o.result)
	}
	if o.err != nil {
		return
	}

	pending := o.awaitHold(ctx)
	o.result.InForce = pending == ""
	o.result.Detail = o.kind.done
	if pending != "" {
		o.result.Detail = "The order is stored, but was not seen to take hold, because " + pending + "."
	}
	if o.result.Instance != "" {
		o.result.FollowCommand = whyCommand(o.opts, o.result.Instance)
	}
}

// whyCommand returns the command that asks about an instance, with the same policies as opts.
// It gives the instance's ID, because a successor takes the same name.
func whyCommand(opts options, instanceID string) string {
	args := []string{"aws-ec2", "why", "-node", instanceID}
	for _, config := range opts.configs {
		args = append(args, "-config", config)
	}
	if opts.policy != "" {
		args = append(args, "-policy", opts.policy)
	}
	if opts.path != "" {
		args = append(args, opts.path)
	}
	return shellescape.QuoteCommand(args)
}

// showPlans prints them before anything changes.
// Under -json they are part of the result, and are shown only for a question.
func (p Program) showPlans(opts options, orders []*order, asks bool) {
	out := p.Stdout
	if opts.json && !asks {
		return
	}
	if opts.json {
		out = p.Stderr
	}
	entries := lo.Map(orders, func(o *order, _ int) report.Entry {
		_ = label(&o.entry, o.subject, nil) // It returns only the error that it is given.
		return o.entry
	})
	text := report.Text(entries, styleFor(out, opts))
	if text != "" {
		fmt.Fprintf(out, "After %s, the plugin would do this.\n\n%s\n", orders[0].kind.name, text)
	}
}

func (p Program) agrees(kind orderKind, orders []*order) bool {
	subjects := lo.Map(orders, func(o *order, _ int) string {
		return lo.Ternary(o.result.Instance == "", fmt.Sprintf("%q", o.result.Pool), o.result.Instance)
	})
	force := lo.Ternary(orders[0].opts.force, " by force, which gives up its data and its protection", "")
	fmt.Fprintf(p.Stderr, "Go ahead and %s %s%s? [y/N] ", kind.name, report.Safe(strings.Join(subjects, ", ")), force)
	answer, _ := bufio.NewReader(p.Stdin).ReadString('\n') // No answer means no.
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (p Program) showResults(opts options, orders []*order, unread error) int {
	failures := []error{unread}
	var entries []report.Entry
	for _, o := range orders {
		o.entry.Order = &o.result
		if !opts.json {
			o.entry.View = nil // The plan has shown it.
		}
		failures = append(failures, label(&o.entry, o.subject, o.err))
		entries = append(entries, o.entry)
	}
	failures = append(failures, show(p.Stdout, opts, entries, report.JSON, report.Text))
	if err := errors.Join(failures...); err != nil {
		return p.fail(err)
	}
	if slices.ContainsFunc(orders, func(o *order) bool { return !o.result.InForce }) {
		return exitFound
	}
	return exitOK
}
