package fakeec2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// SSMPrefix begins a template's image when that is the name of an SSM parameter.
const SSMPrefix = "resolve:ssm:"

// Image is what DescribeImages says of an image. An ID that PutImage has not been given is an image for x86_64.
type Image struct {
	ID, Architecture, BootMode string
	Deregistered               bool
}

type images struct {
	byImageID  map[string]Image
	parameters map[string]string
}

// PutImage adds or replaces an image.
func (s *Server) PutImage(image Image) {
	defer s.lock()()
	s.byImageID = lo.Assign(s.byImageID, map[string]Image{image.ID: image})
}

// Publish sets an SSM parameter to an image. A parameter that was never set holds the image of DefaultTemplateData.
func (s *Server) Publish(parameter, imageID string) {
	defer s.lock()()
	s.parameters = merge(s.parameters, map[string]string{parameter: imageID})
}

// resolveImage returns the ID of the image that a template's setting stands for now.
func (i *images) resolveImage(setting string) string {
	parameter, isParameter := strings.CutPrefix(setting, SSMPrefix)
	if isParameter {
		return cmp.Or(i.parameters[parameter], DefaultTemplateData().Image)
	}
	return setting
}

func (i *images) image(id string) Image {
	image := i.byImageID[id]
	image.ID = id
	image.Architecture = cmp.Or(image.Architecture, X86)
	return image
}

// cannotBoot returns why a type cannot boot an image, or nil.
func (i Image) cannotBoot(instanceType string) *apiError {
	size := sizes[instanceType]
	switch {
	case i.Deregistered:
		return fail("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", i.ID)
	case size.Architecture != i.Architecture:
		return fail("InvalidParameterValue", "The architecture '%s' of the specified instance type "+
			"does not match the architecture '%s' of the specified AMI.", size.Architecture, i.Architecture)
	case i.BootMode != "" && !slices.Contains(size.bootModes(), i.BootMode):
		return fail("InvalidParameterValue",
			"The instance type %s does not support the boot mode of the specified AMI.", instanceType)
	}
	return nil
}

// describeImages leaves out an image that has been deregistered.
func (s *Server) describeImages(f form) (markup, *apiError) {
	ids := slices.DeleteFunc(f.strings("ImageId"), func(id string) bool { return s.image(id).Deregistered })
	return listing[string]{set: "imagesSet", items: ids, render: func(id string) markup {
		image := s.image(id)
		return join(
			field("imageId", id),
			field("architecture", image.Architecture),
			field("enaSupport", true),
			field("bootMode", image.BootMode),
		)
	}}.reply(s, f)
}
