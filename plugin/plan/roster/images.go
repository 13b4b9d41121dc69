package roster

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/spec"
)

// rolloutPause is how long a rollout may make no launch, and still keep its image. A node that can
// never be replaced must not keep the rest of the pool from the next image.
const rolloutPause = 24 * time.Hour

// withImages makes each image a version of its own, if the template looks its image up.
// Back-offs, shapes and rollbacks then tell a new image from the one that serves.
func withImages(s spec.Spec, snap *Snapshot, refusals []Refusal) *Snapshot {
	if !snap.Template.FloatingImage || s.ASG != "" {
		return snap
	}
	next := *snap
	next.Instances = lo.Map(snap.Instances, func(i cloud.Instance, _ int) cloud.Instance {
		if i.Image != "" && i.Source.Template != "" {
			i.Source.Image = i.Image
		}
		return i
	})
	next.Template.Image = imageToLaunch(s, &next, refusals)
	next.Template.BootImage = bootsOf(&next, next.Template)
	if s.ByPattern() && next.Fault == "" && next.Template.Image == "" {
		next.Fault = "the image that the template looks up decides which types match, and cannot be read: " +
			snap.Template.ImageFault
	}
	return &next
}

// bootsOf describes the image that is launched from a template. EC2 has been asked only about
// the parameter's image, so another is judged by an instance that has booted it.
func bootsOf(snap *Snapshot, template cloud.Template) cloud.Image {
	if template.Image == "" || template.Image == template.BootImage.ID {
		return template.BootImage
	}
	for _, i := range snap.Instances {
		if t, listed := snap.Catalog.Types[i.Type]; listed && i.Image == template.Image {
			return t.ImageThatBooted(i.Image)
		}
	}
	return template.BootImage
}

// imageToLaunch returns the image in the template's SSM parameter, unless a rollout of another image is under way.
// While the parameter cannot be read, it returns the image of the version's newest instance.
func imageToLaunch(s spec.Spec, snap *Snapshot, refusals []Refusal) string {
	published := snap.Template.BootImage.ID
	live := lo.Filter(snap.Instances, func(i cloud.Instance, _ int) bool {
		return !i.State.Gone() && i.Group == "" && snap.Servers.AcceptsMark(i.Tags.Get(cloud.TagCluster))
	})
	slices.SortStableFunc(live, func(a, b cloud.Instance) int { return b.Launched.Compare(a.Launched) })
	ofVersion := lo.Filter(live, func(i cloud.Instance, _ int) bool { return i.Source.Same(snap.Template.Source) })
	if published == "" {
		return lo.FirstOrEmpty(ofVersion).Source.Image
	}

	last, rolled := lo.Find(ofVersion, func(i cloud.Instance) bool { return hasCause(i.Tags, reason.Drifted) })
	if !s.ReplaceDrifted || !rolled || !snap.Within(last.Launched, rolloutPause) {
		return published
	}
	behind := lo.Filter(live, func(i cloud.Instance, _ int) bool {
		return i.Source != last.Source && !i.Launched.After(last.Launched)
	})
	// A parameter that goes back to an image which still runs calls the rollout off.
	calledOff := slices.ContainsFunc(behind, func(i cloud.Instance) bool { return i.Source.Image == published })
	// An image that EC2 refuses may have been deregistered.
	refused := slices.ContainsFunc(refusals, func(r Refusal) bool {
		return r.Source == last.Source && r.Cause.Class == cloud.Configuration
	})
	// Once the parameter's image has been launched instead, the rollout is over.
	overtaken := slices.ContainsFunc(ofVersion, func(i cloud.Instance) bool {
		return i.Source.Image == published && i.Launched.After(last.Launched)
	})
	if len(behind) == 0 || calledOff || refused || overtaken {
		return published
	}
	return last.Source.Image
}

// TemplateOf returns the template version that a source names, if it has been read.
func (s *Snapshot) TemplateOf(source cloud.Source) (cloud.Template, bool) {
	template, read := lo.Find(append([]cloud.Template{s.Template}, s.Versions...), func(t cloud.Template) bool {
		return t.Template == source.Template && t.Version == source.Version
	})
	template.Source = source
	if source.Image != "" {
		template.BootImage = bootsOf(s, template)
		template.ImageFault = ""
	}
	return template, read
}
