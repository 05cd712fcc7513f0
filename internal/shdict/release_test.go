package shdict

import "testing"

func TestTheLastReleaseReturnsTheMemory(t *testing.T) {
	d, err := New("d", 1<<20, nil)
	if err != nil {
		t.Fatal(err)
	}
	store := func() {
		if _, err := d.Store(Set, "k", Number(1), 0, 0); err != nil {
			t.Fatal(err)
		}
	}
	store()
	d.Retain()
	d.Release()
	if d.Stats().Entries != 1 {
		t.Fatal("the dictionary was emptied while in use")
	}
	d.Release()
	if d.Stats().Entries != 0 || len(d.mem.mapping) != MinSize {
		t.Fatal("the mapping is still held")
	}
	store()
}
