package fakeec2

import (
	"path"
	"time"
)

// RoleKey returns the access key that assuming the role yields.
func RoleKey(roleARN string) string { return "ASIA-" + path.Base(roleARN) }

func (s *Server) assumeRole(f form) (markup, *apiError) {
	return element("Credentials",
		field("AccessKeyId", RoleKey(f.get("RoleArn"))),
		field("SecretAccessKey", "stand-in"),
		field("SessionToken", s.newID("session")),
		timestamp("Expiration", time.Now().Add(time.Hour)),
	), nil
}
