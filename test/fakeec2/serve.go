package fakeec2

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/samber/lo"
)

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

// signature finds the access key and the region in an Authorization header.
var signature = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call := Call{Action: r.Form.Get("Action"), Params: r.Form, At: time.Now(), DryRun: form(r.Form).dryRun()}
	match := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	if match != nil {
		call.AccessKey, call.region = match[1], match[2]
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
	case op.service == serviceEC2 && call.isRead():
		return s.allow(access{action: "ec2:" + call.Action, resource: "*"})
	case op.service == serviceAutoScaling:
		return s.allowElsewhere(op.service, call.Action, s.groupResource(call))
	case op.service == serviceELB:
		resource := lo.Ternary(call.isRead(), "*", call.Params.Get("TargetGroupArn"))
		return s.allowElsewhere(op.service, call.Action, resource)
	}
	return s.authorize(call.Action)
}
