package cache

import (
	"os"
	"testing"
	"time"
)

func TestOpenFilesFollowTheFolder(t *testing.T) {
	z, now := newZone(t, t.TempDir())
	z.recent.reset(true)
	defer z.recent.reset(false)
	expect := func(after, want string) {
		t.Helper()
		for range 2 {
			if got, _ := get(t, z, "k"); got != want {
				t.Errorf("after %s: got %q, want %q", after, got, want)
			}
		}
		if held := z.recent.slot(NameOf([]byte("k"))).held; held != (want != "") {
			t.Errorf("after %s: open is %v", after, held)
		}
	}
	path := put(t, z, "k", "one")
	expect("storing", "one")
	put(t, z, "k", "two")
	expect("replacing", "two")
	must(t, os.Remove(path))
	expect("deleting", "")
	put(t, z, "k", "three")
	expect("storing again", "three")
	must(t, os.Truncate(path, 10))
	expect("damage", "")
	put(t, z, "k", "four")
	expect("repair", "four")
	must(t, os.Rename(path, path+".old"))
	*now = now.Add(time.Second)
	expect("moving", "")

	put(t, z, "k", "five")
	expect("storing once more", "five")
	z.recent.sweep(z.Now() + 1)
	if z.recent.slot(NameOf([]byte("k"))).held {
		t.Error("an unused file stayed open")
	}
}
