package shdict

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
)

func newDict(tb testing.TB, size int64, clock Clock) *Dict {
	tb.Helper()
	d, err := New("d", size, clock)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func fill(d *Dict, valueSize int) int {
	v := String(strings.Repeat("x", valueSize))
	for n := 0; ; n++ {
		if _, err := d.Store(Safe, fmt.Sprintf("%08d", n), v, 0, 0); err != nil {
			return n
		}
	}
}

// The figures are those of nginx 1.22.1 on amd64, filled in the same way.
func TestHoldsAsMuchAsNginx(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		size           int64
		value          int
		free           int64
		entriesThatFit int
	}{
		{12 << 10, 10, 0, 31},
		{100 << 10, 10, 90112, 735},
		{1024 << 10, 10, 1032192, 8095},
		{1024 << 10, 300, 1032192, 2016},
		{1024 << 10, 5000, 1032192, 126},
	} {
		d := newDict(t, c.size, nil)
		if free, n := d.FreeSpace(), fill(d, c.value); free != c.free || n != c.entriesThatFit {
			t.Errorf("%+v: %d bytes free, %d entries fit", c, free, n)
		}
	}
}

func TestFreedPagesJoinUp(t *testing.T) {
	t.Parallel()
	d := newDict(t, 1<<20, nil)
	whole := String(strings.Repeat("x", int(d.FreeSpace())-entryHeader-1))
	n := fill(d, 300)
	for i := range n {
		if _, err := d.Store(Set, fmt.Sprintf("%08d", i*7919%n), Value{}, 0, 0); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := d.Store(Safe, "k", whole, 0, 0); err != nil {
		t.Fatalf("a value the size of the free space: %v", err)
	}
}

func TestStatsCountEvictionsAndRefusals(t *testing.T) {
	t.Parallel()
	d := newDict(t, 100<<10, nil)
	n := fill(d, 10)
	if evicted, err := d.Store(Set, "one more", Number(1), 0, 0); !evicted || err != nil {
		t.Fatalf("evicted %v, error %v", evicted, err)
	}
	if got, want := d.Stats(), (Stats{Name: "d", Capacity: 100 << 10, Entries: n, Evictions: 1, Refusals: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{0, MinSize - 1, MaxSize + 1} {
		if _, err := New("d", size, nil); err == nil {
			t.Errorf("size %d was accepted", size)
		}
	}
	d := newDict(t, 1<<20, nil)
	for length, want := range map[int]error{0: ErrEmptyKey, MaxKeyLen: nil, MaxKeyLen + 1: ErrKeyTooLong} {
		if _, err := d.Store(Set, strings.Repeat("k", length), Bool(true), 0, 0); !errors.Is(err, want) {
			t.Errorf("key of %d bytes: %v, want %v", length, err, want)
		}
	}
}

func TestIncrIsAtomic(t *testing.T) {
	t.Parallel()
	d := newDict(t, 1<<20, nil)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 1000 {
				if _, _, err := d.Incr("n", 1, &Initial{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if got, err := d.Get("n", nil); got.Number != 8000 || err != nil {
		t.Errorf("got %v, %v", got.Number, err)
	}
}

func TestSetAndGetDoNotAllocate(t *testing.T) {
	d := newDict(t, 1<<20, nil)
	buf := make([]byte, 0, 16)
	if n := testing.AllocsPerRun(100, func() {
		_, _ = d.Store(Set, "key", String("value"), 1000, 0)
		_, _ = d.Get("key", buf)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSetAndGet(b *testing.B) {
	for _, n := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(n, "keys"), func(b *testing.B) {
			d := newDict(b, 256<<20, nil)
			keys := make([]string, n)
			for i := range keys {
				keys[i] = fmt.Sprint("key:", i)
			}
			buf := make([]byte, 0, 16)
			for i := 0; b.Loop(); i++ {
				_, _ = d.Store(Set, keys[i%n], String("10.0.0.1:8080"), 60000, 0)
				_, _ = d.Get(keys[i*31%n], buf)
			}
		})
	}
}
