package luart

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"weak"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/tier"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/textfile"
)

// Chunk is a handler's code. It is compiled on first use, once for all workers,
// so that broken Lua fails when it runs, as in nginx. A failure is not remembered.
type Chunk struct {
	name     string
	source   string
	path     string
	origin   origin
	once     bool // no worker need remember it
	compiled atomic.Pointer[lower.Chunk]
}

// InlineChunk returns the chunk for source. name is Lua's: "=label" or "@file".
func InlineChunk(name, source string) *Chunk { return &Chunk{name: name, source: source} }

// FileChunk returns the chunk for a file, which is not read yet.
func FileChunk(path string) *Chunk { return &Chunk{name: "@" + path, path: path} }

// Compile compiles the chunk if it has not been, without running it.
func (c *Chunk) Compile() *Error {
	_, err := c.load(codeSource{})
	return err
}

func (c *Chunk) load(from codeSource) (*lower.Chunk, *Error) {
	if code := c.compiled.Load(); code != nil {
		return code, nil
	}
	source := []byte(c.source)
	if c.path != "" {
		var err *Error
		source, err = from.read(c.path)
		if err != nil {
			return nil, err
		}
	}
	code, err := lower.Compile(source, c.name)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	if c.path != "" {
		from.compiled(c.path, source)
	}
	c.compiled.Store(code)
	return code, nil
}

// Fresh returns a chunk that reads the file again, for lua_code_cache off.
func (c *Chunk) Fresh() *Chunk {
	if c.path == "" {
		return c
	}
	return &Chunk{name: c.name, path: c.path, once: true}
}

// Directive names the chunk's directive as errors do, such as "init_by_lua_file".
func (c *Chunk) Directive(phase *Phase) string {
	name := strings.TrimSuffix(phase.Context, "*")
	if c != nil && c.path != "" {
		name += "_file"
	}
	return name
}

func (c *Chunk) loadFailure(phase *Phase, err *Error) string {
	switch {
	case phase.startsOrStops():
		return c.Directive(phase) + " error: " + err.Message
	case c.path == "":
		return "failed to load inlined Lua code: " + err.Message
	}
	return `failed to load external Lua file "` + c.path + `": ` + err.Message
}

func (w *Worker) function(c *Chunk) (*lua.LFunction, *Error) {
	if fn := w.functions[c]; fn != nil {
		return fn, nil
	}
	from := w.codeSource()
	from.loaded = nil
	code, err := c.load(from)
	if err != nil {
		return nil, err
	}
	fn := w.newFunctionFrom(c.origin, w.main, code)
	if !c.once {
		w.functions[c] = fn
	}
	return fn, nil
}

// newFunction returns a function of code for L's VM, with L's environment.
func (w *Worker) newFunction(L *lua.LState, code *lower.Chunk) *lua.LFunction {
	return w.newFunctionFrom(origin{}, L, code)
}

func (w *Worker) newFunctionFrom(from origin, L *lua.LState, code *lower.Chunk) *lua.LFunction {
	if !w.gc.weak && mentionsMode(code.Proto) {
		w.expectWeakTables()
	}
	if hook := w.rt.lineHook(from, code); hook != nil {
		return tier.Traced(L, code, hook)
	}
	return tier.Function(L, code, w.rt.opts.Tier)
}

// readScript reads a Lua file, less a byte order mark and a first line of "#!".
func readScript(path string) ([]byte, *Error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError("open", path, err)
	}
	defer func() { _ = file.Close() }()
	source, err := io.ReadAll(file)
	if err != nil {
		return nil, fileError("read", path, err)
	}
	return skipPreamble(source), nil
}

func skipPreamble(source []byte) []byte {
	source = []byte(textfile.Decode(source))
	if !bytes.HasPrefix(source, []byte("#")) {
		return source
	}
	if end := bytes.IndexAny(source, "\r\n"); end >= 0 {
		return source[end:]
	}
	return nil
}

func fileError(action, path string, err error) *Error {
	reason := err.Error()
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		reason = errlog.Strerror(errno)
	}
	return &Error{Message: "cannot " + action + " " + path + ": " + reason, Cause: err}
}

// codeCache lets the workers share what one of them has compiled. A module's code
// stays only while some worker has a function of it.
type codeCache struct {
	mu      sync.Mutex
	modules map[string]cachedCode
	files   sync.Map // path to *Chunk
}

type cachedCode struct {
	digest [sha256.Size]byte
	code   weak.Pointer[lower.Chunk]
}

// compile compares the source, so that a module that has changed on disk is
// loaded as it is now.
func (c *codeCache) compile(source []byte, name string) (*lower.Chunk, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	digest, cached := sha256.Sum256(source), c.modules[name]
	if code := cached.code.Value(); code != nil && cached.digest == digest {
		return code, nil
	}
	code, err := lower.Compile(source, name)
	if err != nil {
		return nil, err
	}
	if c.modules == nil {
		c.modules = map[string]cachedCode{}
	}
	c.modules[name] = cachedCode{digest, weak.Make(code)}
	// The cache is part of the Runtime, which can reach code: a strong reference would keep both for ever.
	runtime.AddCleanup(code, func(cache weak.Pointer[codeCache]) {
		if c := cache.Value(); c != nil {
			c.forget(name)
		}
	}, weak.Make(c))
	return code, nil
}

func (c *codeCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.modules[name].code.Value() == nil {
		delete(c.modules, name)
	}
}

// File returns the chunk for a path that is known only at run time. Only files
// that compile are remembered, so requests for others cannot fill the memory.
func (rt *Runtime) File(path string) *Chunk {
	if chunk, ok := rt.code.files.Load(path); ok {
		return chunk.(*Chunk)
	}
	chunk := FileChunk(strings.Clone(path))
	if _, err := chunk.load(rt.codeSource()); err != nil {
		return chunk
	}
	known, _ := rt.code.files.LoadOrStore(chunk.path, chunk)
	return known.(*Chunk)
}
