package upstream

import (
	"context"
	"errors"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/slice"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/cache"
	"gateway/internal/upstream/peers"
)

// cacheStatus is how the cache dealt with a request.
type cacheStatus uint8

const (
	uncached cacheStatus = iota
	miss
	bypassed
	expired
	stale
	updating
	revalidated
	hit
)

// CacheStatuses are the values of $upstream_cache_status. The first stands for none.
var CacheStatuses = [...]string{"", "MISS", "BYPASS", "EXPIRED", "STALE", "UPDATING", "REVALIDATED", "HIT"}

// caching is a call's dealings with the cache.
type caching struct {
	zone   *CacheZone // nil if the request has none
	status cacheStatus
	key    []byte
	// main is the name of the key, and name that of the variant in hand.
	main, name cache.Name
	entry      *cache.Entry
	lock       *cache.Lock
	// storable holds while the reply may yet be stored.
	storable bool
	verdict  verdict
	// validators revalidate an expired entry.
	validators httphead.Fields
}

// lookUp reports whether the client is to get c.cache.entry. If a status is cached in its
// place, or the request fails, that is the result.
func (c *Call) lookUp() (found bool, result httpcore.Result) {
	r, o, k := c.Request, &c.Options.cache, &c.cache
	if r.Method != "GET" && r.Method != "HEAD" && (r.Method != "POST" || !o.posts) {
		return false, httpcore.Next
	}
	k.zone = o.zone
	if k.zone == nil {
		name := o.zoneName.Eval(r)
		if name == "" || name == "off" {
			return false, httpcore.Next
		}
		k.zone = cachesKey.Of(r.Scope.Config).zone(name)
		if k.zone == nil {
			r.Logf(errlog.Error, `cache "%s" not found`, peers.OneLine(name))
			return false, httpcore.Status(500)
		}
	}
	c.HeadAsGet = r.Method == "HEAD" && o.convertHead
	k.key = c.appendKey(k.key[:0])
	k.main = cache.NameOf(k.key)
	k.name, k.storable = k.main, true
	if config.AnyTrue(r, o.bypass...) {
		k.status = bypassed
		return false, httpcore.Next
	}
	found, result = c.search()
	k.storable = k.storable && !o.rangeTooFar(r.Headers)
	return found, result
}

func (c *Call) appendKey(key []byte) []byte {
	r := c.Request
	if given := c.Options.cache.key; given != nil {
		return given.Append(key, r)
	}
	if usual := c.Options.Pass.traits.AppendKey; usual != nil {
		return usual(key, c)
	}
	// nginx would give every request the same empty key, and so the same page.
	return append(key, r.Scheme()+"://"+r.Host+r.RequestURI+" "+RequestURI(r)...)
}

// search looks for the entry until it has one to use, or it is this request's turn to fetch.
// It looks once more after taking a lock, which another request may have just let go of.
func (c *Call) search() (found bool, result httpcore.Result) {
	o, k := &c.Options.cache, &c.cache
	var deadline time.Time
	for first := true; ; first = false {
		if status := c.openEntry(); status != 0 {
			k.status = hit
			return false, httpcore.Status(status)
		}
		if k.entry != nil {
			now := k.zone.Now()
			if k.entry.Until >= now {
				k.status = hit
				return true, httpcore.Next
			}
			if k.lock == nil && c.tryLock(0) == nil {
				continue
			}
			return c.useExpired(now), httpcore.Next
		}
		k.status = miss
		if first && o.minUses > 1 && k.zone.CountUse(k.name) < o.minUses {
			k.storable = false
		}
		if !o.lock || !k.storable || k.lock != nil {
			return false, httpcore.Next
		}
		if held := c.tryLock(max(o.lockAge, 1)); held != nil {
			if deadline.IsZero() {
				deadline = time.Now().Add(o.lockTimeout)
			}
			left, r := time.Until(deadline), c.Request
			if left <= 0 {
				r.Logf(errlog.Info, "cache lock timeout")
				k.storable = false
				return false, httpcore.Next
			}
			if err := await(r, held, min(left, time.Until(held.Expires)), !c.Options.ignoreClientAbort && !r.IsSubrequest()); err != nil {
				return false, httpcore.Outcome(err)
			}
		}
	}
}

// tryLock returns nil if the lock is now the call's, and otherwise the one that is held.
func (c *Call) tryLock(age time.Duration) *cache.Lock {
	lock, taken := c.cache.zone.Lock(c.cache.name, age)
	if taken {
		c.cache.lock, lock = lock, nil
	}
	return lock
}

// await waits for a lock to be released, up to a limit.
func await(r *httpcore.Request, held *cache.Lock, limit time.Duration, clientAbort bool) error {
	gone, timer := httpcore.NewSignal(), time.NewTimer(limit)
	defer timer.Stop()
	r.Watch(gone, clientAbort)
	defer r.Unwatch(gone)
	select {
	case <-held.Released:
	case <-timer.C:
	case <-gone:
		return r.Err()
	}
	return nil
}

// openEntry finds the entry for the request, if there is one, and returns any status that is
// cached in its place. The first variant is kept under the key's own name, as in nginx.
func (c *Call) openEntry() (status int) {
	r, k := c.Request, &c.cache
	for k.name = k.main; ; {
		k.closeEntry()
		var err error
		k.entry, status, err = k.zone.Find(k.name, k.key)
		if errors.Is(err, cache.ErrForeign) {
			r.Logf(errlog.Info, "%v", err)
		} else if err != nil {
			r.Logf(errlog.Crit, "%v", err)
		}
		if k.entry == nil {
			return status
		}
		variant := k.entry.Variant
		if k.entry.Vary != "" {
			variant = variantOf(k.main, k.entry.Vary, r.Headers)
		}
		if variant != k.entry.Variant && k.name == k.main {
			k.name = variant
			continue
		}
		if variant != k.entry.Variant || r.Method != "HEAD" && k.entry.HeadOnly {
			k.closeEntry()
		}
		return 0
	}
}

func (k *caching) closeEntry() {
	k.entry.Close()
	k.entry = nil
}

// unlock lets those who wait for the entry look again.
func (k *caching) unlock() {
	k.lock.Release()
	k.lock = nil
}

// useExpired reports whether the entry is served while another request fetches its successor.
func (c *Call) useExpired(now int64) bool {
	o, k := &c.Options.cache, &c.cache
	allowed := !c.Request.Background && (o.useStale&whileUpdating != 0 || k.entry.Until+k.entry.WhileUpdating >= now)
	switch {
	case allowed && k.lock == nil:
		k.status = updating
	case allowed && o.background && c.updateInBackground():
		k.status = stale
	default:
		k.status = expired
		if o.revalidate {
			k.validators = validatorsOf(k.entry.Head)
		}
	}
	return k.status != expired
}

// updateLinger is the longest that a closing connection waits for its background update.
const updateLinger = 5 * time.Second

// updateInBackground hands the lock to a copy of the request that needs no client, if there can be one.
func (c *Call) updateInBackground() bool {
	update := c.Request.Detach()
	if update == nil {
		return false
	}
	slice.KeepRange(c.Request, update)
	// Under another key the copy would renew another entry, and this one would be served stale for ever.
	if key := c.Options.cache.key; key != nil && key.Eval(update) != string(c.cache.key) {
		return false
	}
	all, lock := cachesKey.Of(update.Scope.Config), c.cache.lock
	c.cache.lock = nil
	all.updates.Go(func() {
		defer lock.Release()
		defer context.AfterFunc(all.halted, update.Interrupt)()
		update.Serve()
	})
	c.Request.OnEnd(httpcore.CleanerFunc(func(r *httpcore.Request) {
		// As in nginx, a connection that is to close does so after the update, so that a client which
		// reads to the end finds the new entry next. The response and its log line have gone by now.
		if !r.IsSubrequest() && r.Version < httpcore.HTTP2 && !r.KeepAlive && r.Out.ContentLength >= 0 {
			_ = await(r, lock, updateLinger, true) // the connection closes in any case
		}
	}))
	return true
}

// rangeTooFar applies *_cache_max_range_offset.
func (o *cacheOptions) rangeTooFar(request httphead.Fields) bool {
	if !o.limitsRanges {
		return false
	}
	value, asked := request.Lookup("Range")
	if !asked || !httphead.HasPrefixFold(value, "bytes=") {
		return asked && o.maxRangeOffset == 0
	}
	first, _, _ := strings.Cut(value[len("bytes="):], "-")
	offset, ok := nginxconf.ParseNumber(strings.Trim(first, " "))
	return !ok || offset >= o.maxRangeOffset
}

var conditionNames = NewNames([]string{"If-Modified-Since", "If-Unmodified-Since", "If-None-Match", "If-Match", "Range", "If-Range"})

// Withholds reports whether a header of the client's is kept back, so that the cache gets a whole reply.
func (c *Call) Withholds(name string) bool { return c.cache.storable && conditionNames.Has(name) }

// Validators are the headers to add to a request that revalidates an entry.
func (c *Call) Validators() httphead.Fields {
	if !c.cache.storable {
		return nil
	}
	return c.cache.validators
}
