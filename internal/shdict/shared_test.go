package shdict

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const sharedSize = 256 << 10

func emptyFile(t *testing.T) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "dict"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func attached(t *testing.T, file *os.File) *Dict {
	t.Helper()
	d := newDict(t, sharedSize, nil)
	if err := d.Attach(file); err != nil {
		t.Fatal(err)
	}
	return d
}

// patterned is a value that shows whether it is whole, and whose it is.
func patterned(key string, n int32) string {
	return strings.Repeat(fmt.Sprint(key, ":", n, ";"), 1+int(n)%7*int(n%400))
}

func writeAtRandom(d *Dict, random *rand.Rand) {
	key, n := strconv.Itoa(random.IntN(60)), random.Int32N(1_000_000)
	switch end := End(n % 2); random.IntN(8) {
	case 0:
		_, _ = d.Store(Set, key, Value{}, 0, 0)
	case 1:
		_, _ = d.Get(key, nil)
	case 2:
		_, _, _ = d.Incr("count", 1, &Initial{})
	case 3:
		_, _ = d.Push("list"+key[:1], end, String(patterned("item", n%20)))
	case 4:
		_, _ = d.Pop("list"+key[:1], end, nil)
	default:
		_, _ = d.Store(Set, key, String(patterned(key, n)), 0, n)
	}
}

func checkWhole(t *testing.T, d *Dict) {
	t.Helper()
	for _, key := range d.Keys(0) {
		item, err := d.Get(key, nil)
		switch {
		case errors.Is(err, ErrIsList):
			length, _ := d.Len(key)
			for i := range length {
				v, _ := d.Pop(key, End(i%2), nil)
				var n int32
				_, _ = fmt.Sscanf(string(v.Data), "item:%d;", &n)
				if string(v.Data) != patterned("item", n) {
					t.Fatalf("element %d of %d in %s is %.40q", i, length, key, v.Data)
				}
			}
		case key == "count" && item.Kind == KindNumber:
		case string(item.Data) != patterned(key, item.Flags):
			t.Fatalf("%s is torn: flags %d, %d bytes, %.40q", key, item.Flags, len(item.Data), item.Data)
		}
	}
}

func TestEntriesAreWholeAfterAKill(t *testing.T) {
	const writer = "SHDICT_TEST_WRITER"
	if os.Getenv(writer) != "" {
		d, random := attached(t, os.NewFile(3, "dict")), rand.New(rand.NewPCG(uint64(os.Getpid()), 0))
		fmt.Println("attached")
		for os.Getppid() != 1 {
			for range 10_000 {
				writeAtRandom(d, random)
			}
		}
		return
	}
	t.Parallel()
	file, survivors := emptyFile(t), 0
	for range 300 {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.ExtraFiles = append(os.Environ(), writer+"=1"), []*os.File{file}
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(out).ReadString('\n')
		time.Sleep(rand.N(time.Millisecond))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if line != "attached\n" || cmd.ProcessState.Exited() {
			t.Fatalf("the writer said %q and ended with %v", line, cmd.ProcessState)
		}
		d := newDict(t, sharedSize, nil)
		if err := d.AttachCopy(file); err != nil {
			t.Fatal(err)
		}
		survivors += d.Stats().Entries
		checkWhole(t, d)
		d.Release()
	}
	d := attached(t, file)
	d.FlushAll()
	d.FlushExpired(0)
	if got, want := fill(d, 10), fill(newDict(t, sharedSize, nil), 10); got != want || survivors < 300 {
		t.Errorf("%d entries fit after the kills, want %d; %d survivors", got, want, survivors)
	}
}

func TestAttachRestoresEverything(t *testing.T) {
	t.Parallel()
	file, random := emptyFile(t), rand.New(rand.NewPCG(1, 2))
	d := attached(t, file)
	for range 50 {
		for range 200 {
			writeAtRandom(d, random)
		}
		_, _ = d.Store(Set, "brief", String(patterned("brief", 0)), 3_600_000, 0)
		keys, before := d.Keys(0), d.Stats()
		d.Release()
		d = attached(t, file)
		if after := d.Stats(); !slices.Equal(d.Keys(0), keys) || after.FreeSpace != before.FreeSpace {
			t.Fatalf("%+v %q came back as %+v %q", before, keys, after, d.Keys(0))
		}
		if ttl, _ := d.TTL("brief"); ttl < 3_000_000 || ttl > 3_600_002 {
			t.Fatalf("%d ms are left of an hour", ttl)
		}
	}
	checkWhole(t, d)
}

func TestACopyChangesNothing(t *testing.T) {
	t.Parallel()
	file := emptyFile(t)
	d := attached(t, file)
	_, _ = d.Store(Set, "k", String("kept"), 0, 0)
	if err := d.AttachCopy(file); err != nil {
		t.Fatal(err)
	}
	if _, err := d.Store(Replace, "k", String("lost"), 0, 0); err != nil {
		t.Fatal(err)
	}
	if item, _ := attached(t, file).Get("k", nil); string(item.Data) != "kept" {
		t.Errorf("got %q", item.Data)
	}
}

func TestAnotherLayoutIsRefused(t *testing.T) {
	t.Parallel()
	file := emptyFile(t)
	attached(t, file).Release()
	if err := newDict(t, 2*sharedSize, nil).Attach(file); !errors.Is(err, ErrLayout) {
		t.Errorf("another size: %v", err)
	}
	_, _ = file.WriteAt([]byte{layoutVersion + 1}, 4)
	if err := newDict(t, sharedSize, nil).Attach(file); !errors.Is(err, ErrLayout) {
		t.Errorf("another version: %v", err)
	}
}

func TestCorruptMemoryStillGivesAWorkingDictionary(t *testing.T) {
	t.Parallel()
	file, random := emptyFile(t), rand.New(rand.NewPCG(3, 4))
	for range 200 {
		d := attached(t, file)
		for range 300 {
			writeAtRandom(d, random)
		}
		for range 2000 {
			d.mapping[marksOffset+random.IntN(len(d.mapping)-marksOffset)] = byte(random.Uint32())
		}
		d.Release()
	}
	d := attached(t, file)
	d.FlushAll()
	d.FlushExpired(0)
	if n := d.Stats().Entries; n != 0 {
		t.Errorf("%d entries are left", n)
	}
}
