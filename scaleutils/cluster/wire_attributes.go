package cluster

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unique"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/samber/lo"
)

// maxAttributeSets is how many kinds of node can share their attributes at once.
const maxAttributeSets = 256

// attributeSets holds one copy of each set of attributes, by its checksum. Nodes of one image, type and zone
// have the same few dozen attributes, whose copies would otherwise be a third of the plugin's memory.
var attributeSets = lo.Must(lru.New[[sha256.Size]byte, map[string]string](maxAttributeSets))

// splitAttributes returns the attributes that Nomad calls unique to a node, and a shared copy of the rest.
func splitAttributes(all map[string]string) (own, shared map[string]string) {
	own = lo.PickBy(all, func(name, _ string) bool { return isUnique(name) })
	shared = lo.OmitBy(all, func(name, _ string) bool { return isUnique(name) })
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", shared)) // A map is printed in the order of its keys.
	if known, found := attributeSets.Get(sum); found {
		return interned(own), known
	}
	shared = interned(shared)
	attributeSets.Add(sum, shared)
	return interned(own), shared
}

func isUnique(name string) bool { return strings.HasPrefix(name, "unique.") }

// interned returns a copy of the properties that shares its strings with other nodes. Unique values are not shared.
func interned(properties map[string]string) map[string]string {
	if properties == nil {
		return nil
	}
	kept := make(map[string]string, len(properties))
	for name, value := range properties {
		if !isUnique(name) {
			value = intern(value)
		}
		kept[intern(name)] = value
	}
	return kept
}

func intern(text string) string { return unique.Make(text).Value() }
