package limit

import (
	"container/list"
	"strings"
	"time"
)

const (
	bucketOverhead = 80
	// idle is how long an empty bucket is kept.
	idle = time.Minute
)

// bucket is nginx's leaky bucket for one key.
type bucket struct {
	key    string
	excess int64 // thousandths of a request, at last
	last   time.Time
}

type bucketTable struct {
	byKey  map[string]*list.Element
	recent list.List // of *bucket, the latest used first
}

// level is the bucket's excess once extra is added and the time since its last use has leaked.
func (b *bucket) level(extra, rate int64, now time.Time) int64 {
	leaked := float64(rate) * now.Sub(b.last).Seconds()
	return int64(max(float64(b.excess+extra)-leaked, 0))
}

// excess is what the key's excess would be with one more request.
func (z *zone) excess(key string, now time.Time) int64 {
	entry := z.buckets.byKey[key]
	if entry == nil {
		return 0
	}
	// A key that is being refused stays recent, or a flood of others would free it.
	z.buckets.recent.MoveToFront(entry)
	return entry.Value.(*bucket).level(1000, z.rate, now)
}

// count adds a request, and returns the key's excess.
func (z *zone) count(key string, now time.Time) int64 {
	t := &z.buckets
	if entry := t.byKey[key]; entry != nil {
		b := entry.Value.(*bucket)
		b.excess, b.last = b.level(1000, z.rate, now), now
		return b.excess
	}
	z.used += cost(bucketOverhead, key)
	z.expire(now)
	if t.byKey == nil {
		t.byKey = map[string]*list.Element{}
	}
	key = strings.Clone(key) // or it would hold on to the request's whole head
	t.byKey[key] = t.recent.PushFront(&bucket{key: key, last: now})
	return 0
}

// expire drops the oldest buckets while the zone is too full, and two more if they are idle.
func (z *zone) expire(now time.Time) {
	t := &z.buckets
	for spare := 2; t.recent.Len() > 0; spare-- {
		oldest := t.recent.Back().Value.(*bucket)
		if z.used <= z.size && (spare <= 0 || now.Sub(oldest.last) < idle || oldest.level(0, z.rate, now) > 0) {
			return
		}
		t.recent.Remove(t.recent.Back())
		delete(t.byKey, oldest.key)
		z.used -= cost(bucketOverhead, oldest.key)
	}
}
