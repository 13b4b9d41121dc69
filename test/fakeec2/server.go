// Package fakeec2 is a stand-in for EC2 that the real AWS SDK talks to over
// loopback. It serves the EC2, Auto Scaling, load balancer and STS calls that the plugin
// makes, and those of the stock aws-asg target.
//
// It starts with three zones, one subnet in each, and one launch template. Its
// methods arrange the world, make it misbehave as EC2 does, and inspect it.
// They are safe for concurrent use, and panic if given an unknown resource.
package fakeec2

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
)

// Options configures a Server.
type Options struct {
	// Region defaults to us-east-1. Its zones end in a, b and c.
	Region string
	// OnBoot is called when an instance starts running, and OnStop when one that
	// was running stops or terminates. They are called one at a time, in order,
	// on a goroutine of the Server's, and may call any method but Settle and Close.
	OnBoot, OnStop func(Instance)
	// OnAttach is called in the same way, once a data volume is attached to the instance.
	OnAttach func(Instance)
}

// Server is one region of one account.
type Server struct {
	options Options
	http    *httptest.Server
	hooks   *queue

	mu     sync.Mutex
	serial int
	random *rand.Rand
	calls  []Call
	busy   time.Duration

	network
	catalog
	images
	reservations
	machines
	storage
	launches
	faults
	paging
	groups       map[string]*group
	targetGroups map[string]*targetGroup
}

// Start serves a new region on a free loopback port.
func Start(options Options) *Server {
	options.Region = cmp.Or(options.Region, "us-east-1")
	s := &Server{
		options:      options,
		hooks:        newQueue(),
		random:       rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(options.Region))))),
		network:      newNetwork(options.Region),
		machines:     machines{byID: map[string]*machine{}},
		storage:      newStorage(),
		launches:     launches{byToken: map[string]fleetRecord{}},
		paging:       paging{cursors: map[string]cursor{}},
		groups:       map[string]*group{},
		targetGroups: map[string]*targetGroup{},
	}
	s.AddTemplate(TemplateName, DefaultTemplateData())
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// Close stops serving and waits for the hooks that are due. It does not call
// OnStop for the instances that still run.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
	s.hooks.close()
}

// Settle waits until every hook that is due has returned.
func (s *Server) Settle() { s.hooks.wait() }

// URL is the value for AWS_ENDPOINT_URL.
func (s *Server) URL() string { return s.http.URL }

// Region is the only region for which calls may be signed.
func (s *Server) Region() string { return s.options.Region }

// Env returns the variables that point an AWS SDK at the Server and nowhere else.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL(),
		// The default chain makes its STS client before it reads the variable above.
		"AWS_ENDPOINT_URL_STS=" + s.URL(),
		"AWS_REGION=" + s.Region(),
		"AWS_ACCESS_KEY_ID=AKIASTANDIN",
		"AWS_SECRET_ACCESS_KEY=stand-in",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// lock is for "defer s.lock()()".
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// newID returns an ID whose order says nothing about its age. IDs repeat from
// run to run, and differ between regions.
func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s-0%08x%08x", prefix, s.random.Uint32(), s.serial)
}

// The services, as named in a signature.
const (
	serviceEC2         = "ec2"
	serviceSTS         = "sts"
	serviceELB         = "elasticloadbalancing"
	serviceAutoScaling = "autoscaling"
)

// An operation runs with the Server locked, and returns the body of its reply.
type operation struct {
	service string
	run     func(*Server, form) (markup, *apiError)
}

var operations = map[string]operation{
	"CreateFleet":                    {serviceEC2, (*Server).createFleet},
	"RunInstances":                   {serviceEC2, (*Server).runInstances},
	"CreateTags":                     {serviceEC2, (*Server).createTags},
	"TerminateInstances":             {serviceEC2, (*Server).terminateInstances},
	"CreateVolume":                   {serviceEC2, (*Server).createVolume},
	"AttachVolume":                   {serviceEC2, (*Server).attachVolume},
	"ModifyVolume":                   {serviceEC2, (*Server).modifyVolume},
	"DescribeVolumes":                {serviceEC2, (*Server).describeVolumes},
	"DescribeInstances":              {serviceEC2, (*Server).describeInstances},
	"DescribeInstanceAttribute":      {serviceEC2, (*Server).describeInstanceAttribute},
	"DescribeInstanceStatus":         {serviceEC2, (*Server).describeInstanceStatus},
	"DescribeSpotInstanceRequests":   {serviceEC2, (*Server).describeSpotRequests},
	"DescribeSpotPriceHistory":       {serviceEC2, (*Server).describeSpotPrices},
	"DescribeSubnets":                {serviceEC2, (*Server).describeSubnets},
	"DescribeAvailabilityZones":      {serviceEC2, (*Server).describeZones},
	"DescribeInstanceTypeOfferings":  {serviceEC2, (*Server).describeOfferings},
	"DescribeImages":                 {serviceEC2, (*Server).describeImages},
	"DescribeInstanceTypes":          {serviceEC2, (*Server).describeTypes},
	"DescribeLaunchTemplates":        {serviceEC2, (*Server).describeTemplates},
	"DescribeLaunchTemplateVersions": {serviceEC2, (*Server).describeTemplateVersions},

	"AssumeRole":                {serviceSTS, (*Server).assumeRole},
	"AssumeRoleWithWebIdentity": {serviceSTS, (*Server).assumeRole},

	"DescribeTargetGroups":          {serviceELB, (*Server).describeTargetGroups},
	"DescribeTargetGroupAttributes": {serviceELB, (*Server).describeTargetGroupAttributes},
	"DescribeTargetHealth":          {serviceELB, (*Server).describeTargetHealth},
	"DescribeLoadBalancers":         {serviceELB, (*Server).describeLoadBalancers},
	"RegisterTargets":               {serviceELB, (*Server).registerTargets},
	"DeregisterTargets":             {serviceELB, (*Server).deregisterTargets},

	"DescribeAutoScalingGroups":           {serviceAutoScaling, (*Server).describeGroups},
	"DescribeInstanceRefreshes":           onGroup(describeRefreshes),
	"DescribeLifecycleHooks":              onGroup(describeHooks),
	"CompleteLifecycleAction":             onGroup((*Server).completeAction),
	"RecordLifecycleActionHeartbeat":      onGroup((*Server).recordHeartbeat),
	"EnterStandby":                        onGroup((*Server).enterStandby),
	"ExitStandby":                         onGroup((*Server).exitStandby),
	"DescribeScalingActivities":           onGroup(describeActivities),
	"UpdateAutoScalingGroup":              onGroup((*Server).updateGroup),
	"TerminateInstanceInAutoScalingGroup": {serviceAutoScaling, (*Server).terminateInGroup},
	"CreateOrUpdateTags":                  {serviceAutoScaling, (*Server).tagGroup},
}

var signature = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call := Call{Action: r.Form.Get("Action"), Params: r.Form, At: time.Now(), DryRun: form(r.Form).dryRun()}
	if m := signature.FindStringSubmatch(r.Header.Get("Authorization")); m != nil {
		call.AccessKey, call.region = m[1], m[2]
	}
	if r.Header.Get("X-Amz-Target") == "AWSPriceListService.GetProducts" {
		s.servePricing(w, r, call)
		return
	}
	fault := s.takeFault(call.Action)
	if fault.Before != nil {
		fault.Before(call)
	}
	status, body := s.answer(call, fault)
	if fault.After != nil {
		fault.After(call)
	}
	select {
	case <-time.After(fault.Delay):
	case <-r.Context().Done():
	}
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, string(body)) // The caller may have hung up.
}

// answer carries out a call and logs it.
func (s *Server) answer(call Call, fault Fault) (status int, body markup) {
	defer s.lock()()
	began := time.Now()
	defer func() {
		s.calls = append(s.calls, call)
		s.busy += time.Since(began)
	}()

	op := operations[call.Action]
	err := s.admit(call, op, fault)
	if err == nil {
		body, err = op.run(s, form(call.Params))
	}
	if err != nil {
		call.Code = err.code
		return err.status(), err.render(op.service)
	}
	if fault.Rewrite != nil {
		body = markup(fault.Rewrite(string(body)))
	}
	if op.service != serviceEC2 {
		body = element(call.Action+"Result", body)
	}
	return http.StatusOK, element(call.Action+"Response", body)
}

// admit returns the error that stops a call before it has any effect.
func (s *Server) admit(call Call, op operation, fault Fault) *apiError {
	switch {
	case op.run == nil:
		return fail("InvalidAction", "The action %s is not valid for this web service.", call.Action)
	case fault.Code != "":
		return fail(fault.Code, "%s", cmp.Or(fault.Message, "The request failed."))
	case op.service != serviceSTS && call.region != s.Region():
		return fail("AuthFailure", "The request is not signed for region %s.", s.Region())
	case s.throttled(call):
		return lo.Ternary(op.service == serviceELB, fail("Throttling", "Rate exceeded"), errThrottled)
	case op.service == serviceEC2 && strings.HasPrefix(call.Action, "Describe"):
		return s.allow(access{action: "ec2:" + call.Action, resource: "*"})
	case op.service == serviceAutoScaling:
		return s.allowElsewhere(op.service, call.Action, s.groupResource(call))
	case op.service == serviceELB:
		resource := lo.Ternary(strings.HasPrefix(call.Action, "Describe"), "*", call.Params.Get("TargetGroupArn"))
		return s.allowElsewhere(op.service, call.Action, resource)
	}
	return s.authorize(call.Action)
}
