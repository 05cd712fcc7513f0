package dev

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settle is the quiet that ends a save, which may be several writes and renames.
// Saves that never pause still reload after maxSettle.
const (
	settle    = 60 * time.Millisecond
	maxSettle = 500 * time.Millisecond
)

// watcher watches folders and not files, since an editor that saves by renaming
// replaces the file. Its paths have their links resolved, as those of events have.
// It only ever adds to them, so the repair of a refused configuration is seen.
type watcher struct {
	events   *fsnotify.Watcher
	terminal *terminal

	mu sync.Mutex
	// wanted has files, and the missing folders on the way to them.
	wanted, patterns, luaFolders map[string]bool
}

func newWatcher(terminal *terminal) (*watcher, error) {
	events, err := fsnotify.NewWatcher()
	return &watcher{events: events, terminal: terminal, wanted: map[string]bool{}, patterns: map[string]bool{}, luaFolders: map[string]bool{}}, err
}

func (w *watcher) close() { _ = w.events.Close() }

// watchFile takes a path that need not exist yet. Like its kin, it does nothing on a nil watcher.
func (w *watcher) watchFile(path string) {
	if w == nil {
		return
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		w.watchFile(target)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err == nil {
		w.add(folder, w.wanted, filepath.Join(folder, filepath.Base(path)))
	} else if parent := filepath.Dir(path); parent != path {
		w.watchFile(parent)
	}
}

// watchPattern sees the files that an include's pattern gains and loses.
func (w *watcher) watchPattern(pattern string) {
	if w == nil {
		return
	}
	folders, _ := filepath.Glob(filepath.Dir(pattern)) // A bad pattern matches nothing.
	if len(folders) == 0 {
		w.watchFile(filepath.Dir(pattern))
	}
	for _, folder := range folders {
		if real, err := filepath.EvalSymlinks(folder); err == nil {
			w.add(real, w.patterns, filepath.Join(real, filepath.Base(pattern)))
		}
	}
}

func (w *watcher) watchLuaFolder(folder string) {
	if w != nil {
		w.add(folder, w.luaFolders, folder)
	}
}

func (w *watcher) add(folder string, set map[string]bool, entry string) {
	w.mu.Lock()
	set[entry] = true
	w.mu.Unlock()
	err := w.events.Add(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.terminal.adjusted("some folders cannot be watched (" + err.Error() + "); the HUP signal reloads")
	}
}

// matters reports whether an event is a reason to reload.
func (w *watcher) matters(event fsnotify.Event) bool {
	path := event.Name
	w.mu.Lock()
	wanted, inLuaFolder, wasLuaFolder := w.wanted[path], w.luaFolders[filepath.Dir(path)], w.luaFolders[path]
	for pattern := range w.patterns {
		matches, _ := filepath.Match(filepath.Base(pattern), filepath.Base(path))
		wanted = wanted || matches && filepath.Dir(pattern) == filepath.Dir(path) && !isIgnored(path)
	}
	w.mu.Unlock()
	switch {
	case event.Op == fsnotify.Chmod:
		return false
	case wanted:
		return true
	case !inLuaFolder || isIgnored(path):
		return false
	case event.Has(fsnotify.Create) && isFolder(path):
		return w.adopt(path)
	}
	return isLua(path) || wasLuaFolder && event.Has(fsnotify.Rename)
}

// adopt watches a new folder, and reports whether it came with Lua in it.
func (w *watcher) adopt(folder string) (hasLua bool) {
	folders := 0
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // It returns no error.
		switch {
		case err != nil:
		case !entry.IsDir():
			hasLua = hasLua || isLua(path) && !isIgnored(path)
		case isIgnored(path) || folders == maxFolders:
			return fs.SkipDir
		default:
			folders++
			w.watchLuaFolder(path)
		}
		return nil
	})
	return hasLua
}

// run calls reload after each save, until the watcher is closed.
func (w *watcher) run(reload func()) {
	saved := map[string]bool{}
	var quiet, overdue <-chan time.Time
	note := func(what string) {
		saved[what], quiet = true, time.After(settle)
		if overdue == nil {
			overdue = time.After(maxSettle)
		}
	}
	for {
		select {
		case event, open := <-w.events.Events:
			if !open {
				return
			}
			if w.matters(event) {
				note(event.Name)
			}
			continue
		case err := <-w.events.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				note("many files")
			}
			continue
		case <-quiet:
		case <-overdue:
		}
		const shown = 3
		names := slices.Sorted(maps.Keys(saved))
		text := strings.Join(names[:min(len(names), shown)], ", ")
		if len(names) > shown {
			text += " and " + plural(len(names)-shown, "other")
		}
		w.terminal.event("saved", text)
		clear(saved)
		quiet, overdue = nil, nil
		reload()
	}
}
