package cloud

import (
	"fmt"
	"strconv"
	"strings"
)

// Source identifies one version of a launch template.
type Source struct {
	Template string
	Version  int64
	// Image is set only in a pool whose template looks its image up. Each image then counts as a version of its own.
	Image string
}

// Same reports whether two sources are the same version. Their images are compared only if both name one.
func (s Source) Same(other Source) bool {
	sameImage := s.Image == other.Image || s.Image == "" || other.Image == ""
	return s.Template == other.Template && s.Version == other.Version && sameImage
}

// VersionText names the source in a message.
func (s Source) VersionText() string { return fmt.Sprintf("version %d%s", s.Version, s.withImage()) }

func (s Source) withImage() string {
	if s.Image == "" {
		return ""
	}
	return " with " + s.Image
}

// TagValue returns the source as a volume's tag holds it.
func (s Source) TagValue() string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d:%s", s.Template, s.Version, s.Image), ":")
}

// Source reads a tag that names a template version. It is zero if the tag names none.
func (t Tags) Source(key string) Source {
	template, rest, _ := strings.Cut(t.Get(key), ":")
	number, image, _ := strings.Cut(rest, ":")
	version, err := strconv.ParseInt(number, 10, 64)
	if err != nil || template == "" {
		return Source{}
	}
	return Source{Template: template, Version: version, Image: image}
}
