package sim

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// ec2API is EC2 as cloud/awsec2 shows it to one process.
type ec2API struct{ *process }

func (e ec2API) Instances(ctx context.Context, pool string) (listing []cloud.Instance, err error) {
	var delay time.Duration
	err = e.read(ctx, call{"list", "", ec2Down}, func(d *dice) error {
		if e.suffers(listingFails) {
			return errNoAnswer
		}
		// Each listing lags by its own amount, so one can be older than the last.
		asOf := e.now.Add(-d.between(0, e.lag))
		listing = make([]cloud.Instance, 0, len(e.instances))
		for _, i := range e.inAccount() {
			r, listed := i.listedAt(asOf)
			if listed && r.Tags.Get(cloud.TagPool) == pool {
				listing = append(listing, r.Instance)
			}
		}
		if e.suffers(listingSlow) {
			delay = slowListing
		}
		return nil
	})
	time.Sleep(delay)
	if err != nil {
		return nil, err
	}
	return listing, nil
}

func (e ec2API) Lookup(ctx context.Context, ids []string) (found []cloud.Instance, err error) {
	err = e.read(ctx, call{"look up", "", ec2Down}, func(d *dice) error {
		asOf := e.now.Add(-d.between(0, e.lag))
		for _, i := range e.inAccount() {
			r, listed := i.listedAt(asOf)
			if listed && slices.Contains(ids, i.ID) {
				found = append(found, r.Instance)
			}
		}
		return nil
	})
	return found, err
}

func (e ec2API) Template(ctx context.Context, _, version string) (t cloud.Template, _ error) {
	err := e.read(ctx, call{"read the template", "", ec2Down}, func(*dice) error {
		t = cloud.Template{
			Source: cloud.Source{Template: templateID, Version: e.version},
			Name:   "web",
			Type:   "m5.large",
		}
		t.BootImage.ID = imageID
		t.OwnTags = e.templateTags
		number, err := strconv.ParseInt(version, 10, 64)
		if err == nil {
			t.Version = number
		}
		return e.failsDuring(templateUnread)
	})
	return t, err
}

func (e ec2API) Subnets(ctx context.Context, ids []string) ([]cloud.Subnet, error) {
	subnets := make([]cloud.Subnet, len(ids))
	for i, id := range ids {
		subnets[i] = cloud.Subnet{ID: id, Zone: zoneOf(id)}
	}
	return subnets, e.hangDuring(ctx, subnetsHang)
}

func (e ec2API) InstanceTypes(ctx context.Context, names []string) (found []cloud.InstanceType, err error) {
	err = e.read(ctx, call{"describe types", "", ec2Down}, func(*dice) error {
		if e.olderRole {
			return ec2Error(cloud.Access, cloud.CodeUnauthorized)
		}
		found = lo.Map(names, func(name string, _ int) cloud.InstanceType { return describeType(name) })
		return nil
	})
	return found, err
}

func (e ec2API) Reclaims(ctx context.Context, instances []cloud.Instance) ([]cloud.Notice, error) {
	return e.notices(ctx, "read reclaims", instances, true)
}

func (e ec2API) ScheduledEvents(ctx context.Context, instances []cloud.Instance) ([]cloud.Notice, error) {
	if err := e.hangDuring(ctx, eventsHang); err != nil {
		return nil, err
	}
	return e.notices(ctx, "read events", instances, false)
}

func (e ec2API) notices(
	ctx context.Context,
	op string,
	instances []cloud.Instance,
	imminent bool,
) (notices []cloud.Notice, err error) {
	err = e.read(ctx, call{op, "", ec2Down}, func(*dice) error {
		for _, i := range e.instances {
			asked := slices.ContainsFunc(instances, func(asked cloud.Instance) bool { return asked.ID == i.ID })
			if asked && i.notice != nil && i.notice.Imminent == imminent {
				notices = append(notices, *i.notice)
			}
		}
		return nil
	})
	return notices, err
}

func (e ec2API) Launch(ctx context.Context, l cloud.Launch) (out cloud.Outcome, err error) {
	err = e.write(ctx, call{"launch", l.Subnet, ec2Down}, func() error {
		first := e.launches[l.ID]
		switch {
		case first == nil:
			out = e.fleet(l, e.process)
			e.launches[l.ID] = &tokenUse{l, out}
			e.judgeLaunch(l, out)
		case reflect.DeepEqual(first.request, l):
			e.tell("%s has launch %s replayed", e.process, l.ID)
			e.seen["launch replayed"]++
			out = first.answer
		default:
			e.tell("%s finds the token %s taken", e.process, l.ID)
			e.seen["token taken"]++
			return ec2Error(cloud.TokenInUse, "IdempotentParameterMismatch")
		}
		return nil
	})
	e.visit(func() { e.noteAnswer(l, out, err) })
	if err != nil {
		return cloud.Outcome{}, err
	}
	return cloud.Outcome{Instances: slices.Clone(out.Instances), Refusals: slices.Clone(out.Refusals)}, nil
}

func (e ec2API) Tag(ctx context.Context, resources []string, tags cloud.Tags) error {
	op := "tag"
	if strings.HasPrefix(resources[0], diskPrefix) {
		op = "tag a volume"
	}
	return e.write(ctx, call{op, strings.Join(resources, " "), ec2Down}, func() error {
		e.judgeForeignWrite("tags", resources)
		instances := filter(e.instances, func(i *instance) bool { return slices.Contains(resources, i.ID) })
		if slices.ContainsFunc(instances, e.tooNew) {
			return errNotFound
		}
		if err := ebsAPI(e).tag(resources, tags); err != nil {
			return err
		}
		for _, i := range instances {
			e.tell("%s tags %s %v", e.process, i.ID, tags)
			// A release is sent again after a lost reply, or by a second copy. That write changes no tag.
			repeatsRelease := i.released && emptiesPoolTag(tags) && !i.tagged() && e.operatorChangeUnlisted(i)
			if !repeatsRelease {
				e.judgeOwnership("tags", i)
			}
			if emptiesPoolTag(tags) {
				e.judgeRelease(i)
			}
			e.setTags(i, i.Tags.With(tags...))
		}
		return nil
	})
}

// tooNew reports whether an instance is so new that the part of EC2 which takes the call has not heard of it.
func (e ec2API) tooNew(i *instance) bool {
	_, listed := i.listedAt(e.now.Add(-e.dice("too new", i.ID).between(0, e.lag)))
	return !listed
}

// errAllProtected marks a termination of which every instance is protected. A settled pool may repeat that call,
// because it changes nothing, and no dry run shows whether termination protection has been lifted.
var errAllProtected = errors.New("every instance is protected")

func (e ec2API) Terminate(ctx context.Context, ids []string) (failures []cloud.Failure) {
	err := e.write(ctx, call{"terminate", strings.Join(ids, " "), ec2Down}, func() error {
		e.judgeForeignWrite("terminates", ids)
		for _, id := range ids {
			i := e.instance(id)
			cause := e.errorFor(i)
			if cause == nil && i.terminationProtected && !i.State.Gone() {
				i.terminationRefused = e.now
				cause = ec2Error(cloud.Protected, "OperationNotPermitted")
			}
			if cause != nil {
				failures = append(failures, cloud.Failure{Instance: id, Cause: *cause})
			} else if !i.State.Gone() {
				e.tell("%s terminates %s", e.process, id)
				e.judgeTermination(i)
				i.terminated = true
				e.shutDown(i)
			}
		}
		if count(failures, func(f cloud.Failure) bool { return f.Cause.Class == cloud.Protected }) == len(ids) {
			return errAllProtected
		}
		return nil
	})
	if errors.Is(err, errAllProtected) {
		return failures
	}
	return allFailIf(err, ids, failures)
}

// CanTerminate proves permissions only, and does not see termination protection.
func (e ec2API) CanTerminate(ctx context.Context, ids []string) (failures []cloud.Failure) {
	err := e.read(ctx, call{"rehearse", ids[0], ec2Down}, func(d *dice) error {
		for _, id := range ids {
			i := e.instance(id)
			cause := e.errorFor(i)
			if cause != nil {
				failures = append(failures, cloud.Failure{Instance: id, Cause: *cause})
			} else {
				e.interfere(i.node, d, 100*time.Millisecond)
			}
		}
		return nil
	})
	return allFailIf(err, ids, failures)
}

// TerminationProtection is denied to an older role.
func (e ec2API) TerminationProtection(ctx context.Context, ids []string) (failures []cloud.Failure) {
	err := e.read(ctx, call{"read protection", ids[0], ec2Down}, func(*dice) error {
		if e.olderRole {
			return ec2Error(cloud.Access, cloud.CodeUnauthorized)
		}
		for _, id := range ids {
			i := e.instance(id)
			switch {
			case i == nil || e.tooNew(i):
				failures = append(failures, cloud.Failure{Instance: id, Cause: *errNotFound})
			case i.terminationProtected:
				cause := cloud.Error{Class: cloud.Protected, Message: "its attribute disableApiTermination is on"}
				failures = append(failures, cloud.Failure{Instance: id, Cause: cause})
			}
		}
		return nil
	})
	return allFailIf(err, ids, failures)
}

// errorFor returns the error with which EC2 refuses a termination or its dry run, or nil.
func (e ec2API) errorFor(i *instance) *cloud.Error {
	switch {
	case i == nil || e.tooNew(i):
		return errNotFound
	case e.suffers(terminateDenied) && !i.State.Gone():
		return ec2Error(cloud.Access, "UnauthorizedOperation")
	}
	return nil
}

// allFailIf returns one failure for each instance if the whole call failed, and otherwise the given failures.
func allFailIf(err error, ids []string, otherwise []cloud.Failure) []cloud.Failure {
	if err == nil {
		return otherwise
	}
	failures := make([]cloud.Failure, len(ids))
	for i, id := range ids {
		failures[i] = cloud.Failure{Instance: id, Cause: cloud.AsError(err)}
	}
	return failures
}
