package upstream

import (
	"errors"
	"slices"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

// cacheOptions are the *_cache_* settings of a block.
type cacheOptions struct {
	// zoneName is nil where caching is off. zone is set for a name without variables.
	zoneName *config.Template
	zone     *CacheZone
	// named is the directive that gave the name, and namedIn its block.
	named   *conf.Node
	namedIn *config.Scope

	key             *config.Template
	bypass, noCache []*config.Template
	valid           []validity
	useStale        failure
	minUses         int
	// maxRangeOffset counts only with limitsRanges.
	maxRangeOffset       int64
	limitsRanges         bool
	lockTimeout, lockAge time.Duration

	posts, convertHead, lock, revalidate, background bool
}

// validity is one status of *_cache_valid. A status of 0 is "any".
type validity struct {
	status  int
	seconds int64
}

// validUntil applies *_cache_valid. It returns 0 for a status that is not cached.
func (o *cacheOptions) validUntil(status int, now int64) int64 {
	i := slices.IndexFunc(o.valid, func(v validity) bool { return v.status == status || v.status == 0 })
	if i < 0 || o.valid[i].seconds == 0 {
		return 0
	}
	return now + o.valid[i].seconds
}

var staleNames = func() []string {
	names := slices.Clone(failureNames[:])
	names[slices.Index(names, "non_idempotent")] = ""
	return names
}()

func cacheDirectives(t *Traits, options config.Rows[Options]) []config.Directive {
	const in = conf.AnyHTTP
	prefix, one := t.Name+"_cache", conf.Takes(1)
	of := config.Rows[cacheOptions](func(s *config.Scope) *cacheOptions { return &options(s).cache })
	rows := []config.Directive{
		{
			Name: prefix + "_path", In: conf.HTTP, Args: conf.AtLeast(2), Repeat: true, Set: setCachePath,
			Note: "use_temp_path, loader_* and manager_* have no effect.",
		},
		row(options, prefix, one, "", func(l *config.Loader, n *conf.Node, o *Options) error { return setCache(l, n, o, t) }),
		of.Template(prefix+"_key", in, "", func(o *cacheOptions) **config.Template { return &o.key }),
		of.Number(prefix+"_min_uses", in, "1", func(o *cacheOptions) *int { return &o.minUses }),
		of.Flag(prefix+"_lock", in, "off", func(o *cacheOptions) *bool { return &o.lock }),
		of.Duration(prefix+"_lock_timeout", in, "5s", func(o *cacheOptions) *time.Duration { return &o.lockTimeout }),
		of.Duration(prefix+"_lock_age", in, "5s", func(o *cacheOptions) *time.Duration { return &o.lockAge }),
		of.Flag(prefix+"_revalidate", in, "off", func(o *cacheOptions) *bool { return &o.revalidate }),
		of.Flag(prefix+"_background_update", in, "off", func(o *cacheOptions) *bool { return &o.background }),
		row(options, prefix+"_max_range_offset", one, "", func(_ *config.Loader, n *conf.Node, o *Options) (err error) {
			o.cache.limitsRanges = true
			o.cache.maxRangeOffset, err = n.Size(0)
			return err
		}),
		listRow(options, prefix+"_valid", conf.AtLeast(1), "", setCacheValid),
		listRow(options, prefix+"_methods", conf.AtLeast(1), "GET HEAD", setCacheMethods),
		listRow(options, prefix+"_use_stale", conf.AtLeast(1), "off", func(l *config.Loader, n *conf.Node, o *Options) error {
			return o.cache.useStale.set(l, n, staleNames)
		}),
		listRow(options, prefix+"_bypass", conf.AtLeast(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
			return addConditions(l, n, &o.cache.bypass)
		}),
		listRow(options, t.Name+"_no_cache", conf.AtLeast(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
			return addConditions(l, n, &o.cache.noCache)
		}),
		row(options, t.Name+"_store", one, "", func(l *config.Loader, n *conf.Node, o *Options) error { return setStore(l, n, o, t) }),
		row(options, t.Name+"_store_access", conf.Between(1, 3), "user:rw", setStoreAccess),
	}
	if t.HTTP {
		rows = append(rows, of.Flag(prefix+"_convert_head", in, "on", func(o *cacheOptions) *bool { return &o.convertHead }))
	}
	return rows
}

func setCache(l *config.Loader, n *conf.Node, o *Options, t *Traits) (err error) {
	o.cache.zoneName, o.cache.named, o.cache.namedIn = nil, n, l.Scope
	if n.Args[0] == "off" {
		return nil
	}
	if o.store.on && l.Seen(t.Name+"_store") {
		return n.Fails(`is incompatible with "` + t.Name + `_store"`)
	}
	o.store.on = false
	o.cache.zoneName, err = l.Template(n.Args[0])
	return err
}

func setCacheValid(l *config.Loader, n *conf.Node, o *Options) error {
	last := len(n.Args) - 1
	life, ok := conf.ParseDuration(n.Args[last])
	if !ok || life%time.Second != 0 {
		return n.Errorf(`invalid time value "%s"`, n.Args[last])
	}
	statuses := n.Args[:last]
	if last == 0 {
		statuses = []string{"200", "301", "302"}
	}
	var added []validity
	for _, text := range statuses {
		status, ok := conf.ParseNumber(text)
		if text != "any" && (!ok || status < 100 || status > 599) {
			return n.Errorf(`invalid status "%s"`, text)
		}
		added = append(added, validity{int(status), int64(life.Seconds())})
	}
	o.cache.valid = Extend(l, n, o.cache.valid, added...)
	return nil
}

func setCacheMethods(l *config.Loader, n *conf.Node, o *Options) error {
	o.cache.posts = o.cache.posts && !l.First(n)
	for i := range n.Args {
		method, err := n.Choice(i, "POST", "GET", "HEAD") // the last two are always cached
		if err != nil {
			return err
		}
		o.cache.posts = o.cache.posts || method == 0
	}
	return nil
}

func addConditions(l *config.Loader, n *conf.Node, list *[]*config.Template) error {
	added := make([]*config.Template, len(n.Args))
	var failures error
	for i, arg := range n.Args {
		var err error
		added[i], err = l.Template(arg)
		failures = errors.Join(failures, err)
	}
	*list = Extend(l, n, *list, added...)
	return failures
}

// compile finds the zone of the block in hand.
func (o *cacheOptions) compile(l *config.Loader) error {
	o.zone = nil
	if o.zoneName == nil {
		return nil
	}
	if o.useStale&nextOff != 0 {
		o.useStale = 0
	}
	if o.useStale&failError != 0 {
		o.useStale |= failNoPeer
	}
	name, constant := o.zoneName.Constant()
	if !constant {
		return nil
	}
	o.zone = cachesKey.Of(l.Config).zone(name)
	if o.zone == nil && l.Scope == o.namedIn {
		return o.named.Errorf(`"%s" zone "%s" is unknown`, o.named.Name, name)
	}
	return nil
}
