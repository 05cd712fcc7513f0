package upstream

import (
	"context"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/cache"
)

// CacheZone is one *_cache_path.
type CacheZone struct {
	*cache.Zone
	Name   string
	Limits cache.Limits
	// Requests counts by the place in CacheStatuses.
	Requests *[len(CacheStatuses)]atomic.Int64
}

// caches is what a configuration has of caching.
type caches struct {
	zones   []*CacheZone
	started bool
	// updates are the background updates, and halted is done when they are to stop.
	updates sync.WaitGroup
	halted  context.Context
}

var cachesKey = config.NewState[caches]()

// CacheZones returns the zones of a configuration.
func CacheZones(cfg *config.Config) []*CacheZone { return cachesKey.Of(cfg).zones }

func (all *caches) zone(name string) *CacheZone {
	if i := slices.IndexFunc(all.zones, func(z *CacheZone) bool { return z.Name == name }); i >= 0 {
		return all.zones[i]
	}
	return nil
}

// keyCost is what nginx takes of keys_zone for an entry. Ours is about as much.
const keyCost = 128

var levelsForm = regexp.MustCompile(`^[12](:[12]){0,2}$`)

func setCachePath(l *config.Loader, n *conf.Node) error {
	z := &CacheZone{Limits: cache.Limits{MaxSize: math.MaxInt64, Inactive: 10 * time.Minute}}
	layout := cache.Layout{Folder: filepath.Clean(l.Config.Path(n.Args[0]))}
	for _, arg := range n.Args[1:] {
		if err := z.setParameter(n, arg, &layout); err != nil {
			return err
		}
	}
	all := cachesKey.Of(l.Config)
	switch {
	case z.Name == "":
		return n.Errorf(`"%s" must have "keys_zone" parameter`, n.Name)
	case all.zone(z.Name) != nil:
		return n.Errorf(`duplicate zone "%s"`, z.Name)
	case slices.ContainsFunc(all.zones, func(other *CacheZone) bool { return other.Folder == layout.Folder }):
		return n.Errorf(`the same path name "%s" is used by another zone`, layout.Folder)
	}
	z.Zone, z.Requests = cache.NewZone(layout), new([len(CacheStatuses)]atomic.Int64)
	if l.Previous != nil {
		for _, old := range CacheZones(l.Previous) {
			if old.Layout == layout {
				z.Zone, z.Requests = old.Zone, old.Requests
			}
		}
	}
	if all.zones == nil {
		all.addHooks(l.Config)
	}
	all.zones = append(all.zones, z)
	return l.Config.Host.MakeDir(layout.Folder)
}

func (z *CacheZone) setParameter(n *conf.Node, arg string, layout *cache.Layout) error {
	var ok bool
	name, value, _ := strings.Cut(arg, "=")
	switch name {
	case "levels":
		if !levelsForm.MatchString(value) {
			return n.Errorf(`invalid "levels" "%s"`, arg)
		}
		for i, length := range strings.Split(value, ":") {
			layout.Levels[i] = int(length[0] - '0')
		}
		return nil
	case "keys_zone":
		z.Name, value, _ = strings.Cut(value, ":")
		size, valid := conf.ParseSize(value)
		if !valid {
			return n.Errorf(`invalid keys zone size "%s"`, arg)
		} else if size < 8<<10 {
			return n.Errorf(`keys zone "%s" is too small`, arg)
		}
		z.Limits.Entries = int(min(size/keyCost, 1<<30))
		return nil
	case "inactive":
		z.Limits.Inactive, ok = conf.ParseDuration(value)
	case "max_size":
		z.Limits.MaxSize, ok = conf.ParseSize(value)
	case "min_free":
		z.Limits.MinFree, ok = conf.ParseSize(value)
	case "use_temp_path":
		ok = value == "on" || value == "off"
	case "loader_files", "manager_files":
		_, ok = conf.ParseNumber(value)
	case "loader_sleep", "loader_threshold", "manager_sleep", "manager_threshold":
		_, ok = conf.ParseDuration(value)
	default:
		return n.BadParameter(arg)
	}
	if !ok {
		return n.Errorf(`invalid %s value "%s"`, name, arg)
	}
	return nil
}

func (all *caches) addHooks(cfg *config.Config) {
	halted, halt := context.WithCancel(context.Background())
	all.halted = halted
	cfg.AddHooks(config.Hooks{
		Start: func() {
			all.started = true
			for _, z := range all.zones {
				z.Open(z.Limits, func(err error) { cfg.Main.Log.Logf(errlog.Crit, `cache "%s": %v`, z.Name, err) })
			}
		},
		Wait: func(ctx context.Context) {
			defer context.AfterFunc(ctx, halt)()
			all.updates.Wait()
		},
		Close: func() {
			halt()
			for _, z := range all.zones {
				if all.started {
					z.Close()
				}
			}
		},
	})
}
