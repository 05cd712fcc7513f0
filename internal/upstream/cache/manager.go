package cache

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/unix"
)

// manager is the goroutine that reads a zone's folder, and then keeps it within its limits.
type manager struct {
	wake   chan struct{}
	users  int
	stop   context.CancelFunc
	report func(error)
}

// Open applies the limits of a configuration, and Close must follow. The zone is managed while
// some configuration has it open. report is given what fails meanwhile.
func (z *Zone) Open(limits Limits, report func(error)) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.limits, z.report = limits, report
	z.users++
	z.wakeManager()
	if z.users == 1 {
		z.recent.reset(true)
		var ctx context.Context
		ctx, z.stop = context.WithCancel(context.Background())
		go z.manage(ctx, z.Clock())
	}
}

// Close undoes Open.
func (z *Zone) Close() {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.users--
	if z.users == 0 {
		z.stop()
		z.recent.reset(false)
	}
}

func (z *Zone) wakeManager() {
	select {
	case z.wake <- struct{}{}:
	default:
	}
}

func (z *Zone) manage(ctx context.Context, opened time.Time) {
	z.load(ctx, z.Folder, opened)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for ctx.Err() == nil {
		if z.evictOne() {
			continue
		}
		select {
		case <-ctx.Done():
		case <-z.wake:
		case <-tick.C:
			z.recent.sweep(z.Now())
		}
	}
}

// fail reports an error, unless it is that a file has gone.
func (z *Zone) fail(err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	z.mu.Lock()
	report := z.report
	z.mu.Unlock()
	report(err)
}

var (
	levelName = regexp.MustCompile(`^[0-9a-f]{1,2}$`)
	entryName = regexp.MustCompile(`^[0-9a-f]{32}$`)
	draftName = regexp.MustCompile(`^[0-9]{20}$`)
)

// load adds the files under a folder to the index, as last used when the zone was opened. It
// leaves alone whatever is not named as the cache names things.
func (z *Zone) load(ctx context.Context, folder string, opened time.Time) {
	list, err := os.ReadDir(folder)
	z.fail(err)
	for _, item := range list {
		path := filepath.Join(folder, item.Name())
		switch {
		case ctx.Err() != nil:
			return
		case item.IsDir() && levelName.MatchString(item.Name()):
			z.load(ctx, path, opened)
		case item.Type().IsRegular():
			z.fail(z.loadFile(path, item, opened))
		}
	}
}

func (z *Zone) loadFile(path string, item fs.DirEntry, opened time.Time) error {
	info, err := item.Info()
	switch {
	case err != nil:
		return err
	case draftName.MatchString(item.Name()) && opened.Sub(info.ModTime()) > time.Minute:
		return os.Remove(path) // a process was killed in the middle of Commit
	case !entryName.MatchString(item.Name()):
		return nil
	}
	var name Name
	_, _ = hex.Decode(name[:], []byte(item.Name())) // it matched
	if path != z.Path(name) {
		return os.Remove(path) // the levels have changed, so nothing would find it
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if r := z.index.find(name); r == nil {
		z.index.addOldest(name, opened.Unix(), diskSpace(info.Size()))
	} else if r.size == 0 {
		r.size = diskSpace(info.Size())
		z.index.size += r.size
	}
	return nil
}

// overfull needs z.mu.
func (z *Zone) overfull() bool {
	return len(z.index.places) > z.limits.Entries || z.index.size > z.limits.MaxSize
}

func (z *Zone) lacksSpace() bool {
	z.mu.Lock()
	wanted := z.limits.MinFree
	z.mu.Unlock()
	var stat unix.Statfs_t
	return wanted > 0 && unix.Statfs(z.Folder, &stat) == nil && stat.Bavail*uint64(stat.Bsize) <= uint64(wanted)
}

// evictOne removes the least recently used entry if a limit asks for that, and reports whether it did.
func (z *Zone) evictOne() bool {
	now, lacksSpace := z.Now(), z.lacksSpace()
	z.mu.Lock()
	r := z.index.oldest()
	if r == nil || !lacksSpace && !z.overfull() && now-r.used <= int64(z.limits.Inactive.Seconds()) {
		z.mu.Unlock()
		return false
	}
	name := r.name
	z.index.remove(name)
	z.mu.Unlock()
	err := os.Remove(z.Path(name))
	if err == nil {
		z.Evictions.Add(1)
	}
	z.fail(err)
	return true
}
