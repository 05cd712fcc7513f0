package luart

import (
	"hash/maphash"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	lua "github.com/yuin/gopher-lua"
)

// Keeper carries the Lua files in force from one process to the next, so that a
// crash in the middle of a deployment does not start what is half deployed.
type Keeper struct {
	// Earlier is what the last process ran. A worker's first load of a file takes it
	// from here. A script that loads a file again wants it as it is now, and gets that.
	Earlier Pinned
	// ForInit, unless it is nil, is all that init_by_lua may load.
	ForInit Pinned
	// Keep is given each file that has compiled, by its absolute path.
	Keep func(path string, source []byte)

	mu sync.Mutex
	// kept has a hash of what Keep was given, and initial the files that init_by_lua loaded.
	kept    map[string]uint64
	initial map[string]bool
	seed    maphash.Seed
}

// SetKeeper must come before any Lua runs.
func (rt *Runtime) SetKeeper(k *Keeper) {
	k.kept, k.initial, k.seed = map[string]uint64{}, map[string]bool{}, maphash.MakeSeed()
	for path, source := range k.Earlier {
		k.kept[path] = maphash.Bytes(k.seed, source)
	}
	rt.keeper = k
}

// codeSource is where one load gets Lua files from. The zero value reads the disk.
type codeSource struct {
	pinned Pinned
	keeper *Keeper
	// loaded has the files that this worker has loaded before. It is nil for a handler's file, which is read once.
	loaded map[string]bool
	phase  *Phase
}

var loadedFiles Key[map[string]bool]

func (rt *Runtime) codeSource() codeSource { return codeSource{pinned: rt.pinned, keeper: rt.keeper} }

// codeSource is for the task that is running. Under lua_code_cache off nothing is kept.
func (w *Worker) codeSource() codeSource {
	if w.actsAs != nil {
		return codeSource{pinned: w.rt.pinned}
	}
	s := w.rt.codeSource()
	s.phase = w.current.task.Phase
	s.loaded = loadedFiles.Get(w.main, func(*lua.LState) map[string]bool { return map[string]bool{} })
	return s
}

// scriptSource is for loadfile and dofile, whose files count as code in force only while something starts.
func (w *Worker) scriptSource() codeSource {
	s := w.codeSource()
	s.pinned = nil
	if !s.starting() && len(w.loading) == 0 {
		s.keeper = nil
	}
	return s
}

func absolute(path string) string {
	path, _ = filepath.Abs(path) // A failure gives no key.
	return path
}

func (s codeSource) starting() bool { return s.phase == Init || s.phase == InitWorker }

func (s codeSource) sealed() bool {
	return s.keeper != nil && s.phase == Init && s.keeper.ForInit != nil
}

// again reports whether a running script is loading the file anew.
func (s codeSource) again(path string) bool {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	return s.loaded != nil && !s.starting() && (s.loaded[path] || s.keeper.initial[path])
}

func (s codeSource) recall(path string) (source []byte, ok bool) {
	switch {
	case s.sealed():
		source, ok = s.keeper.ForInit[absolute(path)]
	case s.keeper != nil && len(s.keeper.Earlier) > 0 && !s.again(absolute(path)):
		source, ok = s.keeper.Earlier[absolute(path)]
	}
	return source, ok
}

func (s codeSource) read(path string) ([]byte, *Error) {
	if source, ok := s.recall(path); ok {
		return source, nil
	}
	if s.sealed() {
		return nil, fileError("open", path, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT})
	}
	return s.pinned.read(path)
}

// search is searchPath, but finds a kept file even if it has gone or another now comes first.
func (s codeSource) search(file string, templates []string) (found, tried string) {
	for _, template := range templates {
		path := strings.ReplaceAll(template, "?", file)
		if _, ok := s.recall(path); ok {
			return path, ""
		}
		if template != "" {
			tried += "\n\tno file '" + path + "'"
		}
	}
	if s.sealed() {
		return "", tried
	}
	return searchPath(file, templates)
}

// compiled notes a file that has compiled. If workers differ, the first one's text counts.
func (s codeSource) compiled(path string, source []byte) {
	k := s.keeper
	if k == nil {
		return
	}
	path = absolute(path)
	again, hash := s.again(path), maphash.Bytes(k.seed, source)
	if s.loaded != nil {
		s.loaded[path] = true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if s.phase == Init {
		k.initial[path] = true
	}
	if earlier, known := k.kept[path]; !known || again && earlier != hash {
		k.kept[path] = hash
		k.Keep(path, source)
	}
}
