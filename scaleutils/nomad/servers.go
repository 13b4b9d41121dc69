package nomad

import (
	"slices"
	"strings"
)

const (
	// shortID is how much of a server's ID a mark holds.
	shortID = 8
	// maxMarked keeps a mark within the value of a tag.
	maxMarked = 28
)

// Servers identify a cluster, because Nomad's API shows no ID for one. Servers are replaced one at a
// time, so a mark that names any of them is this cluster's. The zero Servers means that they are not known.
type Servers struct {
	// Current are the IDs of the servers of one region.
	Current []string
	// Former are the IDs of servers that have left the region, and are still listed.
	Former []string
}

// Known reports whether the servers have been read.
func (s Servers) Known() bool { return len(s.Current) > 0 }

// Mark returns the text by which an instance says that it is this cluster's.
func (s Servers) Mark() string {
	ids := shortIDs(s.Current)
	return strings.Join(ids[:min(len(ids), maxMarked)], " ")
}

// AcceptsMark reports whether a mark is absent, or names any of the servers.
func (s Servers) AcceptsMark(mark string) bool { return mark == "" || s.MatchesMark(mark) }

// MatchesMark reports whether a mark names any of the servers.
func (s Servers) MatchesMark(mark string) bool {
	for marked := range strings.FieldsSeq(mark) {
		isMarked := func(id string) bool { return shorten(id) == marked }
		if slices.ContainsFunc(s.Current, isMarked) || slices.ContainsFunc(s.Former, isMarked) {
			return true
		}
	}
	return false
}

// MarkIsStale reports whether a mark lacks a server that the cluster has now.
func (s Servers) MarkIsStale(mark string) bool {
	marked := strings.Fields(mark)
	return slices.ContainsFunc(strings.Fields(s.Mark()), func(id string) bool { return !slices.Contains(marked, id) })
}

func shortIDs(ids []string) []string {
	short := make([]string, len(ids))
	for i, id := range ids {
		short[i] = shorten(id)
	}
	slices.Sort(short)
	return short
}

func shorten(id string) string { return id[:min(len(id), shortID)] }
