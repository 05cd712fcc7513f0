package config

import (
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/shdict"
)

// cacheZones is keyed by directive and name.
var cacheZones = NewState[map[[2]string]*shdict.Dict]()

// CacheZone returns the store that n declares as NAME:SIZE, for entries that may be lost. When it
// is full, the least recently used go. It outlasts a reload that keeps its name and size.
func (l *Loader) CacheZone(n *nginxconf.Node, spec string) (*shdict.Dict, error) {
	name, text, _ := strings.Cut(spec, ":")
	size, ok := nginxconf.ParseSize(text)
	if name == "" || !ok {
		return nil, n.Errorf(`invalid zone "%s" in "%s" directive`, spec, n.Name)
	}
	if size < shdict.MinSize {
		return nil, n.Errorf(`zone "%s" is too small`, name)
	}
	zones, key := cacheZones.Of(l.Config), [2]string{n.Name, name}
	zone := (*zones)[key]
	if zone != nil && zone.Capacity() != size {
		return nil, n.Errorf(`the size %d of shared memory zone "%s" conflicts with already declared size %d`, size, name, zone.Capacity())
	}
	if zone == nil && l.Previous != nil {
		zone = (*cacheZones.Of(l.Previous))[key]
	}
	if zone == nil || zone.Capacity() != size {
		var err error
		zone, err = shdict.New(name, size, nil)
		if err != nil {
			return nil, n.Errorf("%v", err)
		}
	}
	if *zones == nil {
		*zones = map[[2]string]*shdict.Dict{}
	}
	(*zones)[key] = zone
	return zone, nil
}
