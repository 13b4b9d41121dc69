package assumptions

import (
	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

var ofEC2 = []Assumption{
	{"a launch is listed with the tags, zone and type that it asked for", func(t *trial) {
		request := t.request()
		i := t.listed(t.running(request))
		t.Empty(i.Tags.Missing(request.Tags))
		t.Equal([]string{request.Zone, request.Subnet, InstanceType}, []string{i.Zone, i.Subnet, i.Type})
	}},
	{"an instance names the template version that it came from", func(t *trial) {
		request := t.request()
		id := t.launch(request)
		t.until("the version to show", func() bool { return t.listed(id).Source == request.Source })
	}},
	{"a launch that is sent again starts nothing more", func(t *trial) {
		request := t.request()
		first := t.launch(request)
		again := t.launch(request)
		t.Equal(first, again)
	}},
	{"a token is refused for another launch", func(t *trial) {
		request := t.request()
		t.launch(request)
		request.Count = 2
		_, err := t.ec2.Launch(t.ctx, request)
		t.failsAs(cloud.TokenInUse, err)
	}},
	{"a token outlives its instances", func(t *trial) {
		request := t.request()
		id := t.running(request)
		t.terminate(id)
		t.Equal(id, t.launch(request))
	}},
	{"a tag can be overwritten with an empty value", func(t *trial) {
		id := t.running(t.request())
		t.NoError(t.ec2.Tag(t.ctx, []string{id}, cloud.Tags{{Key: cloud.TagLaunch}}))
		t.until("the tag to show", func() bool {
			value, present := t.listed(id).Tags.Lookup(cloud.TagLaunch)
			return present && value == ""
		})
	}},
	{"a dry run terminates nothing", func(t *trial) {
		id := t.running(t.request())
		t.Empty(t.ec2.CanTerminate(t.ctx, []string{id}))
		t.Equal(cloud.Running, t.listed(id).State)
	}},
	{"a terminated instance is still listed, and may be terminated again", func(t *trial) {
		id := t.running(t.request())
		t.terminate(id)
		t.Empty(t.ec2.Terminate(t.ctx, []string{id}))
		t.Nil(t.listed(id).Death)
	}},
	{"an unknown instance fails a termination alone", func(t *trial) {
		id := t.running(t.request())
		failures := t.ec2.Terminate(t.ctx, []string{id, awsapi.NoInstance})
		t.Len(failures, 1)
		t.Equal(awsapi.NoInstance, failures[0].Instance)
		t.until("the other to end", func() bool { return t.listed(id).State.Gone() })
	}},
	{"termination protection can be read, and fails a termination", func(t *trial) {
		ids := []string{t.running(t.request())}
		t.NoError(t.Protect(t.ctx, ids[0]))
		t.until("the protection to show", func() bool { return len(t.ec2.TerminationProtection(t.ctx, ids)) > 0 })
		failures := t.ec2.Terminate(t.ctx, ids)
		t.Len(failures, 1)
		t.failsAs(cloud.Protected, &failures[0].Cause)
	}},
	{"a template that does not exist is the policy's fault", func(t *trial) {
		_, err := t.ec2.Template(t.ctx, t.pool, "1")
		t.failsAs(cloud.Configuration, err)
	}},
	{"a type is described with its size, and an unknown one is left out", func(t *trial) {
		described, err := t.ec2.InstanceTypes(t.ctx, []string{InstanceType, "t3.unknown"})
		t.NoError(err)
		t.Len(described, 1)
		t.Equal([]int{2, 1024}, []int{described[0].VCPUs, described[0].MemoryMB})
	}},
	{"the filters for notices and status checks are accepted", func(t *trial) {
		instances := []cloud.Instance{t.listed(t.running(t.request()))}
		instances[0].Market = cloud.Spot
		_, err := t.ec2.Reclaims(t.ctx, instances)
		t.NoError(err)
		_, err = t.ec2.ScheduledEvents(t.ctx, instances)
		t.NoError(err)
		impairments, err := t.ec2.Impairments(t.ctx, instances)
		t.NoError(err)
		t.Empty(impairments)
	}},
}
