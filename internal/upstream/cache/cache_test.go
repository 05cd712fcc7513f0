package cache

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newZone has no manager, and a clock that the test moves.
func newZone(t testing.TB, folder string) (*Zone, *time.Time) {
	z, now := NewZone(Layout{Folder: folder, Levels: [3]int{1, 2}}), time.Unix(1e9, 0)
	z.Clock, z.report = func() time.Time { return now }, func(err error) { t.Error(err) }
	z.limits = Limits{Entries: 100, MaxSize: math.MaxInt64, Inactive: time.Minute}
	return z, &now
}

var sample = Meta{Freshness{1, 2, 3}, "head", "vary", Name{9}}

func put(t testing.TB, z *Zone, key, body string) (path string) {
	d, err := z.Create(NameOf([]byte(key)), []byte(key), &sample)
	must(t, err)
	defer d.Close()
	must(t, errors.Join(d.Write([]byte(body[:len(body)/2])), d.Write([]byte(body[len(body)/2:])), d.Commit()))
	return z.Path(NameOf([]byte(key)))
}

func get(t testing.TB, z *Zone, key string) (body string, found bool) {
	e, _, _ := z.Find(NameOf([]byte(key)), []byte(key))
	if e == nil {
		return "", false
	}
	defer e.Close()
	data, err := io.ReadAll(io.NewSectionReader(e, 0, e.Size))
	must(t, err)
	return string(data), true
}

func TestPathIsNginxs(t *testing.T) {
	z, _ := newZone(t, "/c")
	if got := z.Path(NameOf(nil)); got != "/c/e/27/d41d8cd98f00b204e9800998ecf8427e" {
		t.Error(got)
	}
}

func TestEntriesOutliveTheirZone(t *testing.T) {
	folder := t.TempDir()
	edge := maxPrefix - len(newPrefix([]byte("k"), &sample))
	for _, size := range []int{0, 1, edge - 1, edge, edge + 1, 300_000} {
		z, _ := newZone(t, folder)
		want := strings.Repeat("abcdefg", size)[:size]
		put(t, z, "k", want)
		z, _ = newZone(t, folder)
		if got, found := get(t, z, "k"); !found || got != want {
			t.Errorf("%d bytes: got %d, %v", size, len(got), found)
		}
	}
}

// Files that users have must stay readable.
func TestReadsFormatVersion1(t *testing.T) {
	z, _ := newZone(t, t.TempDir())
	path := put(t, z, "k", "other")
	data, err := hex.DecodeString("677763616368650001000000c4c40d890100000000000000020000000000000003000000000000000400000000000000" +
		"50c93f2601000000040000000400000009000000000000000000000000000000000a4b45593a206b0a7661727968656164626f6479")
	must(t, errors.Join(err, os.WriteFile(path, data, 0o600)))
	e, _, err := z.Find(NameOf([]byte("k")), []byte("k"))
	must(t, err)
	if body, _ := e.Body(); e.Meta != sample || string(body) != "body" {
		t.Errorf("got %+v and %q", e.Meta, body)
	}
}

func TestAnyDamageIsAMiss(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{40, 100_000} {
		z, now := newZone(t, t.TempDir())
		path := put(t, z, "k", strings.Repeat("x", size))
		good, err := os.ReadFile(path)
		must(t, err)
		for i := range 150 {
			at := []int{i % len(good), rng.IntN(len(good))}[i%2]
			flipped := slices.Clone(good)
			flipped[at] ^= 1 << rng.IntN(8)
			for _, bad := range [][]byte{flipped, good[:at], append(slices.Clone(good), 0)} {
				must(t, errors.Join(os.WriteFile(path, bad, 0o600), os.Chtimes(path, *now, *now)))
				if e, _, err := z.Find(NameOf([]byte("k")), []byte("k")); e != nil || err == nil {
					t.Fatalf("%d bytes, damaged at %d, were taken: %v", len(bad), at, err)
				}
			}
		}
	}
}

func TestADraftIsInvisibleUntilCommit(t *testing.T) {
	z, _ := newZone(t, t.TempDir())
	put(t, z, "k", "old")
	d, err := z.Create(NameOf([]byte("k")), []byte("k"), &sample)
	must(t, errors.Join(err, d.Write([]byte("new"))))
	files, err := os.ReadDir(z.Folder)
	if got, _ := get(t, z, "k"); got != "old" || len(files) != 1 || err != nil {
		t.Errorf("got %q, beside %v: %v", got, files, err)
	}
	d.Close()
}

func TestRenewLeavesASuccessorAlone(t *testing.T) {
	z, _ := newZone(t, t.TempDir())
	find := func() *Entry {
		e, _, err := z.Find(NameOf([]byte("k")), []byte("k"))
		must(t, err)
		t.Cleanup(e.Close)
		return e
	}
	put(t, z, "k", "old")
	old := find()
	must(t, old.Renew(Freshness{Until: 50}))
	if until := find().Until; until != 50 {
		t.Errorf("renewed until %d", until)
	}
	put(t, z, "k", "new")
	must(t, old.Renew(Freshness{Until: 60}))
	if f := find().Freshness; f != sample.Freshness {
		t.Errorf("the successor has %v", f)
	}
}

func TestLimitsRemoveTheLeastRecentlyUsed(t *testing.T) {
	for want, tighten := range map[string]func(*Limits){
		"abc": func(*Limits) {},
		"ac":  func(l *Limits) { l.Entries = 2 },
		"a":   func(l *Limits) { l.MaxSize = 8191 },
		"":    func(l *Limits) { l.MinFree = math.MaxInt64 },
		"a ":  func(l *Limits) { l.Inactive = 5 * time.Second },
	} {
		z, now := newZone(t, t.TempDir())
		for _, key := range []string{"a", "b", "c"} {
			put(t, z, key, key)
		}
		*now = now.Add(10 * time.Second)
		get(t, z, "a")
		tighten(&z.limits)
		for z.evictOne() {
			continue
		}
		var left string
		for _, key := range []string{"a", "b", "c"} {
			body, _ := get(t, z, key)
			left += body
		}
		if entries, size := z.Usage(); left != strings.TrimSpace(want) || entries != len(left) || size != int64(4096*entries) {
			t.Errorf("want %q, got %q in %d entries and %d bytes", want, left, entries, size)
		}
	}
}

func TestLoadCountsEntriesAndSparesOtherFiles(t *testing.T) {
	z, _ := newZone(t, t.TempDir())
	put(t, z, "a", "a")
	stays := map[string]bool{"notes.txt": true, strings.Repeat("7", 20): false, strings.Repeat("f", 32): false}
	for name := range stays {
		must(t, os.WriteFile(filepath.Join(z.Folder, name), nil, 0o600))
	}
	z, _ = newZone(t, z.Folder)
	z.load(context.Background(), z.Folder, time.Now().Add(time.Hour))
	if entries, size := z.Usage(); entries != 1 || size != 4096 {
		t.Errorf("%d entries, %d bytes", entries, size)
	}
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(z.Folder, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnAgedLockIsTakenOver(t *testing.T) {
	z, now := newZone(t, t.TempDir())
	first, _ := z.Lock(Name{}, time.Second)
	if held, taken := z.Lock(Name{}, time.Second); taken || held != first {
		t.Fatal("a held lock was taken")
	}
	*now = now.Add(time.Second)
	second, taken := z.Lock(Name{}, time.Second)
	first.Release()
	if held, _ := z.Lock(Name{}, time.Second); !taken || held != second {
		t.Fatal("the first holder released its successor's lock")
	}
}

func FuzzPrefix(f *testing.F) {
	p := newPrefix([]byte("k"), &sample)
	p.seal()
	f.Add([]byte(p))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Meta
		if p, err := parsePrefix(data, []byte("k"), &m); err == nil && !bytes.HasSuffix(p, []byte(m.Vary+m.Head)) {
			t.Errorf("%q gave %+v", data, m)
		}
	})
}
