package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

const (
	// maxOrderServers keeps a cluster's mark short enough to share a tag with the orders.
	maxOrderServers = 9
	// nodesWait is how long an order waits for Nomad's nodes. It goes ahead without them.
	nodesWait = 5 * time.Second
)

// store is where a pool's orders are kept in AWS. It works with the operator's own credentials, and without Nomad.
type store interface {
	// orders returns the newest that were there when the store was opened.
	orders() cloud.Orders
	// releasePending reads the members again. It says why an instance's release is not in force, or returns "".
	releasePending(ctx context.Context, id string) (string, error)
	// writeOrders and writeRetirement say in the result where they wrote, and what they had to leave out.
	writeOrders(ctx context.Context, orders cloud.Orders, result *report.Order) error
	writeRetirement(ctx context.Context, id string, r cloud.Retirement, result *report.Order) error
}

func openStore(ctx context.Context, s check.Subject) (store, error) {
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return nil, err
	}
	if s.Spec.ASG == "" {
		return openInstances(ctx, link, s)
	}
	group, err := link.Groups.Group(ctx, s.Spec.ASG)
	return groupStore{link, group}, needsRight(err, "autoscaling:DescribeAutoScalingGroups")
}

// needsRight adds the fix to a refusal for want of a right.
func needsRight(err error, right string) error {
	if err == nil || cloud.AsError(err).Class != cloud.Access || cloud.AsError(err).FailsEveryCall() {
		return err
	}
	return fmt.Errorf("%w; your own credentials need %s, as in examples/iam-policy-operator.json", err, right)
}

func liveIDs(instances []cloud.Instance) []string {
	return lo.FilterMap(instances, func(i cloud.Instance, _ int) (string, bool) { return i.ID, !i.State.Gone() })
}

// What keeps a release from being in force. Each completes "because ...".
const (
	notListed      = "AWS does not list it yet"
	endedMeanwhile = "the instance has been terminated meanwhile"
)

func errNoMember(id string) error {
	return fmt.Errorf("%s is no live member of this pool in this cluster; check the region and the Nomad address", id)
}

// groupStore keeps orders in the tags of an Auto Scaling group.
type groupStore struct {
	link  *plugin.Link
	group cloud.ASG
}

func (g groupStore) orders() cloud.Orders { return g.group.OwnTags.Orders() }

func (g groupStore) releasePending(ctx context.Context, id string) (string, error) {
	group, err := g.link.Groups.Group(ctx, g.group.Name)
	switch {
	case err != nil:
		return "", err
	case !slices.Contains(liveIDs(group.Members), id):
		return endedMeanwhile, nil
	case !group.OwnTags.Retirements()[id].Release:
		return notListed, nil
	}
	return "", nil
}

// showsRetirement reports whether the group's list holds an order, or the member has gone and needs none.
func (g groupStore) showsRetirement(id string, r cloud.Retirement) bool {
	stored, listed := g.group.OwnTags.Retirements()[id]
	return listed && stored == r || !slices.Contains(liveIDs(g.group.Members), id)
}

func (g groupStore) writeOrders(ctx context.Context, orders cloud.Orders, result *report.Order) error {
	return g.tag(ctx, orders.Tag(), result)
}

// writeRetirement also drops the instances that are no longer members from the group's list.
func (g groupStore) writeRetirement(ctx context.Context, id string, r cloud.Retirement, result *report.Order) error {
	members := liveIDs(g.group.Members)
	if !slices.Contains(members, id) {
		return errNoMember(id)
	}
	all := lo.PickByKeys(g.group.OwnTags.Retirements(), members)
	if all[id].Release && !r.Release {
		return errToBeReleased(id, "take it off the group's tag "+cloud.TagRetiring)
	}
	all[id] = r
	tag := all.Tag()
	if len(tag.Value) > cloud.MaxTagValue {
		return fmt.Errorf("the group's tag %s is full with %d members; wait until some have gone", tag.Key, len(all)-1)
	}
	return g.tag(ctx, tag, result)
}

func (g groupStore) tag(ctx context.Context, tag cloud.Tag, result *report.Order) error {
	if err := g.link.Groups.Tag(ctx, g.group.Name, tag); err != nil {
		return needsRight(err, "autoscaling:CreateOrUpdateTags on the group")
	}
	result.StoredOn = append(result.StoredOn, "the group "+g.group.Name)
	return nil
}

func errToBeReleased(id, fix string) error {
	return fmt.Errorf("%s is to be released, and so is not terminated; to retire it instead, first %s", id, fix)
}

// instanceStore keeps orders on a pool's own instances.
// It keeps a copy on the launch template, for when the pool is empty.
type instanceStore struct {
	link *plugin.Link
	pool string
	// own are the instances that no other cluster has marked, with those that have ended.
	// others counts the live ones of other clusters.
	own    []cloud.Instance
	others int
	// holders are those of own whose copy of the orders the plugin obeys.
	holders []cloud.Instance
	// cluster is not known if neither Nomad nor an instance tells it.
	cluster nomad.Servers
	// nomadErr is set if Nomad did not tell it.
	nomadErr error
	// template is zero if templateErr is set.
	template    cloud.Template
	templateErr error
}

func openInstances(ctx context.Context, link *plugin.Link, subject check.Subject) (store, error) {
	instances, err := link.EC2.Instances(ctx, subject.Spec.Pool)
	if err != nil {
		return nil, needsRight(err, "ec2:DescribeInstances")
	}
	instances = lo.Filter(instances, func(i cloud.Instance, _ int) bool { return i.Group == "" })
	s := instanceStore{link: link, pool: subject.Spec.Pool}
	brief, cancel := context.WithTimeout(ctx, serversWait)
	defer cancel()
	s.cluster, s.nomadErr = link.Nomad.Servers(brief)
	if s.nomadErr != nil {
		s.cluster, err = clusterByMarks(instances, subject.Spec.Subnets)
		if err != nil {
			return nil, errors.Join(err, s.nomadErr)
		}
	}
	for _, i := range instances {
		if s.cluster.AcceptsMark(i.Tags.Get(cloud.TagCluster)) {
			s.own = append(s.own, i)
		} else if !i.State.Gone() {
			s.others++
		}
	}
	s.holders = s.findHolders(ctx)
	s.template, err = link.EC2.Template(ctx, subject.Spec.Template, "$Default")
	s.templateErr = needsRight(err, "ec2:DescribeLaunchTemplates and ec2:DescribeLaunchTemplateVersions")
	return s, nil
}

// findHolders leaves out an instance with no mark and no node, which may be about to join another cluster.
// If Nomad cannot say which instances have a node, it leaves none out, so that a pause works in an outage.
func (s instanceStore) findHolders(ctx context.Context) []cloud.Instance {
	unmarked := func(i cloud.Instance) bool { return i.Tags.Get(cloud.TagCluster) == "" }
	if s.nomadErr != nil || !slices.ContainsFunc(s.own, unmarked) {
		return s.own
	}
	ctx, cancel := context.WithTimeout(ctx, nodesWait)
	defer cancel()
	nodes, err := s.link.Nomad.Nodes(ctx, 0)
	if err != nil || slices.ContainsFunc(nodes, func(n *nomad.Node) bool { return n.Unread != "" }) {
		return s.own
	}
	return roster.OrderHolders(s.own, s.cluster, scaleutils.NodesByInstance(nodes, s.own))
}

var errSeveralClusters = errors.New("the pool's instances belong to several clusters, " +
	"and only Nomad can say which is yours")

// clusterByMarks is for an incident in which Nomad does not answer.
// It goes by the marks of the live instances in the policy's subnets, if those agree.
func clusterByMarks(instances []cloud.Instance, subnets []string) (nomad.Servers, error) {
	witnesses := lo.Filter(instances, func(i cloud.Instance, _ int) bool {
		return !i.State.Gone() && slices.Contains(subnets, i.Subnet)
	})
	servers, agreed := roster.ClusterByMarks(witnesses)
	if !agreed {
		return servers, errSeveralClusters
	}
	return servers, nil
}

// onTemplate returns the template's copy, and whether it is for this cluster.
func (s instanceStore) onTemplate() (orders cloud.Orders, ours bool) {
	orders = s.template.OrdersFor(s.pool)
	return orders, !s.cluster.Known() || s.cluster.AcceptsMark(orders.Cluster)
}

func (s instanceStore) orders() cloud.Orders {
	newest, ours := s.onTemplate()
	if !ours {
		newest = cloud.Orders{}
	}
	newest = newest.NewestAmong(s.holders)
	newest.Cluster = ""
	return newest
}

func (s instanceStore) writeOrders(ctx context.Context, orders cloud.Orders, result *report.Order) error {
	if s.nomadErr != nil {
		warning := fmt.Sprintf("Nomad did not answer, so the order is for the cluster that the instances name (%q)",
			s.cluster.Mark())
		result.Warnings = append(result.Warnings, warning)
	}
	live := liveIDs(s.holders)
	if s.others > 0 {
		warning := fmt.Sprintf("the order is not for the %s of another cluster; if you mean that pool, set NOMAD_ADDR",
			words.Plural(s.others, "instance"))
		result.Warnings = append(result.Warnings, warning)
	}
	if len(live) > 0 {
		if err := s.tagInstances(ctx, live, cloud.Tags{orders.Tag()}); err != nil {
			return err
		}
		result.StoredOn = append(result.StoredOn, words.Plural(len(live), "instance"))
	}

	err := s.tagTemplate(ctx, orders)
	held, ours := s.onTemplate()
	if s.templateErr != nil {
		held = s.orders()
	}
	mayHoldPause := ours && held.PausedAt(orders.Given)
	switch {
	case err == nil:
		result.StoredOn = append(result.StoredOn, "the launch template "+s.template.Name)
	case len(live) == 0 && len(liveIDs(s.own)) > 0:
		return fmt.Errorf("no instance of the pool has joined this cluster, "+
			"so only its launch template can hold the order: %w", err)
	case len(live) == 0:
		return fmt.Errorf("the pool is empty, so only its launch template can hold the order: %w", err)
	case mayHoldPause && !orders.PausedAt(orders.Given):
		return fmt.Errorf("the pool is resumed, but its template may still hold the pause, "+
			"which would come back once these instances are gone: %w", err)
	case orders.PausedAt(orders.Given):
		warning := "the pause may not outlast a restart while the pool is empty: " + err.Error()
		result.Warnings = append(result.Warnings, warning)
	}
	return nil
}

func (s instanceStore) tagTemplate(ctx context.Context, orders cloud.Orders) error {
	if s.templateErr != nil {
		return s.templateErr
	}
	held, ours := s.onTemplate()
	if !ours && held.PausedAt(orders.Given) {
		return errors.New("the launch template holds the pause of another cluster's pool of this name")
	}
	orders.Cluster = strings.Join(lo.Slice(strings.Fields(s.cluster.Mark()), 0, maxOrderServers), " ")
	tag := cloud.Tag{Key: cloud.TemplateOrdersKey(s.pool), Value: orders.Tag().Value}
	err := s.link.EC2.Tag(ctx, []string{s.template.Template}, cloud.Tags{tag})
	return needsRight(err, "ec2:CreateTags on the launch template")
}

// releasePending takes an instance that the pool no longer lists to have been released.
func (s instanceStore) releasePending(ctx context.Context, id string) (string, error) {
	instances, err := s.link.EC2.Instances(ctx, s.pool)
	if err != nil {
		return "", err
	}
	instance, listed := lo.Find(instances, func(i cloud.Instance) bool { return i.ID == id })
	switch {
	case listed && instance.State.Gone():
		return endedMeanwhile, nil
	case listed && instance.Tags.Get(cloud.TagRelease) == "":
		return notListed, nil
	}
	return "", nil
}

func (s instanceStore) writeRetirement(ctx context.Context, id string, r cloud.Retirement, result *report.Order) error {
	instance, ours := lo.Find(s.own, func(i cloud.Instance) bool { return i.ID == id })
	if !ours || instance.State.Gone() {
		return errNoMember(id)
	}
	if instance.Tags.Get(cloud.TagRelease) != "" && !r.Release {
		return errToBeReleased(id, "delete its tag "+cloud.TagRelease)
	}
	if err := s.tagInstances(ctx, []string{id}, r.Tags()); err != nil {
		return err
	}
	result.StoredOn = append(result.StoredOn, id)
	return nil
}

func (s instanceStore) tagInstances(ctx context.Context, ids []string, tags cloud.Tags) error {
	return needsRight(s.link.EC2.Tag(ctx, ids, tags), "ec2:CreateTags on the pool's instances")
}
