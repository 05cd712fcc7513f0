package shdict

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// model is the plain reading of the package's contract: a slice in order of
// use. It knows nothing of memory, so it is told how many entries were evicted.
type model struct {
	now     int64
	entries []*modelEntry // oldest first
}

type modelEntry struct {
	key     string
	value   Value
	list    []Value
	flags   int32
	expires int64
}

func (m *model) find(key string) *modelEntry {
	for _, e := range m.entries {
		if e.key == key {
			return e
		}
	}
	return nil
}

func (m *model) drop(key string) {
	m.entries = slices.DeleteFunc(m.entries, func(e *modelEntry) bool { return e.key == key })
}

func (m *model) due(e *modelEntry) bool { return e.expires != 0 && e.expires <= m.now }

func (m *model) reclaim() {
	for i := 0; i < 2 && len(m.entries) > 0 && m.due(m.entries[0]); i++ {
		m.entries = m.entries[1:]
	}
}

func (m *model) use(key string) (e *modelEntry, live bool) {
	e = m.find(key)
	if e == nil {
		return nil, false
	}
	m.drop(key)
	m.entries = append(m.entries, e)
	return e, e.expires == 0 || e.expires >= m.now
}

func (m *model) deadline(ttl int64) int64 {
	if ttl == 0 {
		return 0
	}
	return m.now + ttl
}

type modelRun struct {
	*testing.T
	model
	dict *Dict
	rand *rand.Rand
	step int
}

func (r *modelRun) same(what string, got, want any) {
	r.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		r.Fatalf("step %d: %s = %.200s, want %.200s", r.step, what, g, w)
	}
}

func (r *modelRun) value() Value {
	switch n := r.rand.IntN(20); {
	case n < 5:
		return Number(float64(r.rand.IntN(100)))
	case n < 7:
		return Bool(n == 5)
	case n < 18:
		return String(strings.Repeat(string(rune('a'+n)), r.rand.IntN(1<<r.rand.IntN(9))))
	default:
		return String(strings.Repeat("z", r.rand.IntN(10000)))
	}
}

func (r *modelRun) ttl() int64 { return int64(r.rand.IntN(3) * r.rand.IntN(30)) }

// written applies a write that may have evicted: only the oldest may go.
func (r *modelRun) written(e *modelEntry, evicted bool, err error) {
	r.drop(e.key)
	if err == nil {
		r.entries = append(r.entries, e)
	} else {
		r.same("write error", err, ErrNoMemory)
	}
	gone := len(r.entries) - r.dict.Stats().Entries
	r.same("evicted", evicted, gone > 0)
	r.entries = r.entries[gone:]
}

func (r *modelRun) store(key string) {
	mode := []Mode{Set, Set, Set, Add, Replace, Safe, Safe | Add}[r.rand.IntN(7)]
	v, ttl, flags := r.value(), r.ttl(), r.rand.Int32N(3)
	evicted, err := r.dict.Store(mode, key, v, ttl, flags)
	r.reclaim()
	switch _, live := r.use(key); {
	case live && mode&Add != 0:
		r.same("add", err, ErrExists)
	case !live && mode&Replace != 0:
		r.same("replace", err, ErrNotFound)
	default:
		r.same("a safe write evicted", evicted && mode&Safe != 0, false)
		r.written(&modelEntry{key: key, value: v, flags: flags, expires: r.deadline(ttl)}, evicted, err)
	}
}

func (r *modelRun) get(key string) {
	get, allowStale := r.dict.GetStale, r.rand.IntN(3) == 0
	if !allowStale {
		get = r.dict.Get
		r.reclaim()
	}
	got, err := get(key, nil)
	var want Item
	var wantErr error
	switch e, live := r.use(key); {
	case e == nil || !live && !allowStale:
	case e.list != nil:
		wantErr = ErrIsList
	default:
		want = Item{Value: e.value, Flags: e.flags, Stale: !live}
	}
	r.same("get", []any{got, err}, []any{want, wantErr})
}

func (r *modelRun) incr(key string) {
	var initial *Initial
	if r.rand.IntN(2) == 0 {
		initial = &Initial{Value: 10, TTL: r.ttl()}
	}
	sum, evicted, err := r.dict.Incr(key, 2, initial)
	r.reclaim()
	switch e, live := r.use(key); {
	case live && e.value.Kind != KindNumber:
		r.same("incr", err, ErrNotNumber)
	case live:
		e.value.Number += 2
		r.same("incr", []any{sum, err}, []any{e.value.Number, nil})
	case initial == nil:
		r.same("incr", err, ErrNotFound)
	default:
		r.same("incr", sum, 12)
		r.written(&modelEntry{key: key, value: Number(12), expires: r.deadline(initial.TTL)}, evicted, err)
	}
}

func (r *modelRun) push(key string) {
	v, end := r.value(), End(r.rand.IntN(2))
	n, err := r.dict.Push(key, end, v)
	if v.Kind == KindBool {
		r.same("push", err, ErrValueType)
		return
	}
	r.reclaim()
	e, live := r.use(key)
	if live && e.list == nil {
		r.same("push", err, ErrNotList)
		return
	}
	if !live {
		r.drop(key)
	}
	if errors.Is(err, ErrNoMemory) {
		return
	}
	if !live {
		e = &modelEntry{key: key}
		r.entries = append(r.entries, e)
	}
	e.list = slices.Insert(e.list, int(end)*len(e.list), v)
	r.same("push", []any{n, err}, []any{len(e.list), nil})
}

func (r *modelRun) pop(key string) {
	end := End(r.rand.IntN(2))
	got, err := r.dict.Pop(key, end, nil)
	r.reclaim()
	var want Value
	var wantErr error
	switch e, live := r.use(key); {
	case !live:
	case e.list == nil:
		wantErr = ErrNotList
	default:
		i := int(end) * (len(e.list) - 1)
		want = e.list[i]
		e.list = slices.Delete(e.list, i, i+1)
		if len(e.list) == 0 {
			r.drop(key)
		}
	}
	r.same("pop", []any{got, err}, []any{want, wantErr})
}

func (r *modelRun) expire(key string) {
	left, ttlErr := r.dict.TTL(key)
	ttl := r.ttl()
	err := r.dict.Expire(key, ttl)
	e := r.find(key)
	if e == nil {
		r.same("ttl and expire", []error{ttlErr, err}, []error{ErrNotFound, ErrNotFound})
		return
	}
	r.same("ttl", r.deadline(left) == e.expires || e.expires == r.now, true)
	e.expires = r.deadline(ttl)
}

func (r *modelRun) delete(key string) {
	_, err := r.dict.Store(Set, key, Value{}, 0, 0)
	r.same("delete", err, nil)
	r.reclaim()
	r.drop(key)
}

func (r *modelRun) compareKeys() {
	var want []string
	for _, e := range r.entries {
		if !r.due(e) {
			want = append(want, e.key)
		}
	}
	if got := r.dict.Keys(0); !slices.Equal(got, want) {
		r.same("keys", got, want)
	}
	r.same("entries", r.dict.Stats().Entries, len(r.entries))
}

func TestAgreesWithModel(t *testing.T) {
	for seed, size := range []int64{8 << 10, 12 << 10, 32 << 10, 100 << 10, 4 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			r := &modelRun{T: t, model: model{now: 1000}, rand: rand.New(rand.NewPCG(1, uint64(seed)))}
			r.dict = newDict(t, size, func() int64 { return r.now })
			empty := r.dict.FreeSpace()
			ops := []func(string){r.store, r.store, r.store, r.get, r.get, r.incr, r.push, r.push, r.pop, r.expire, r.delete}
			for r.step = range 10000 {
				ops[r.rand.IntN(len(ops))](fmt.Sprint("key", r.rand.IntN(1+r.rand.IntN(120))))
				r.now += int64(r.rand.IntN(8) / 7)
				if r.step%997 == 0 {
					before := len(r.entries)
					r.entries = slices.DeleteFunc(r.entries, r.due)
					r.same("flush_expired", r.dict.FlushExpired(0), before-len(r.entries))
				}
				r.compareKeys()
			}
			r.dict.FlushAll()
			r.dict.FlushExpired(0)
			r.same("free space once emptied", r.dict.FreeSpace(), empty)
		})
	}
}
