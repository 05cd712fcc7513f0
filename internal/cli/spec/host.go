package spec

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	glua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/textfile"
	"gateway/internal/timer"
	"gateway/lua/spec"
)

// The modules that join Lua and Go. The registry keeps the runner, whatever a spec does to package.loaded.
const (
	hostName   = "gateway.test.host"
	runnerName = "gateway.test.runner"
)

// install gives a new VM the modules of lua/spec, and the runner its file.
func (f *file) install(L *glua.LState) int {
	preload := lval.GetString(L.G.Registry, "_PRELOAD").(*glua.LTable)
	// Specs replace globals, so these modules have a copy.
	load, globals := lval.GetString(L.G.Global, "load"), lval.Clone(L.G.Global)
	_ = fs.WalkDir(spec.Files, ".", func(path string, _ fs.DirEntry, _ error) error { // Embedded files cannot fail to be read.
		if name, isLua := strings.CutSuffix(path, ".lua"); isLua {
			source, _ := spec.Files.ReadFile(path)
			loader := lval.Call1(L, load, glua.LString(source), glua.LString("@bundled/"+path), glua.LString("t"), globals)
			lval.SetString(preload, strings.ReplaceAll(name, "/", "."), loader)
		}
		return nil
	})
	host := f.functions().Table(L)
	lval.SetString(host, "chunk_name", glua.LString(f.chunkName()))
	lval.SetString(host, "redis_address", glua.LString(f.rig.RedisAddr()))
	lval.SetString(host, "filters", list(f.Filters))
	lval.SetString(host, "exclusions", list(f.Exclusions))
	lval.SetString(host, "exposed", list(f.exposed))
	lval.SetString(host, "helpers", list(f.Helpers))
	lval.SetString(lval.GetString(L.G.Registry, "_LOADED").(*glua.LTable), hostName, host)
	lval.SetString(L.G.Registry, runnerName, lval.Call1(L, lval.GetString(L.G.Global, "require"), glua.LString(runnerName)))
	return 0
}

func list(texts []string) *glua.LTable {
	items := make([]glua.LValue, len(texts))
	for i, text := range texts {
		items[i] = glua.LString(text)
	}
	return lval.NewList(items)
}

func (f *file) functions() lval.Functions {
	started := time.Now()
	return lval.Functions{
		"begin": func(L *glua.LState) int {
			f.begin(lval.CheckString(L, 1), lval.CheckInt(L, 2), lval.Truthy(L.Get(3)))
			return 0
		},
		"fail":  func(L *glua.LState) int { f.fail(lval.CheckString(L, 1), lval.OptString(L, 2, "")); return 0 },
		"close": func(L *glua.LState) int { f.close(lval.Truthy(L.Get(1))); return 0 },
		"finish": func(L *glua.LState) int {
			f.finished.Store(true)
			luart.TaskOf(L).Exit(0) // That ends any light threads too.
			return 0
		},
		"expose": func(*glua.LState) int {
			f.exposed = slices.Compact(append(f.exposed, f.path))
			return 0
		},
		"reset": func(L *glua.LState) int {
			f.earlier, f.opened = f.worker.Timers().Jobs(), luart.TaskOf(L).Mark()
			return f.await(L, func(context.Context) error { return f.reset() })
		},
		"tidy": func(L *glua.LState) int {
			luart.TaskOf(L).StopSince(f.opened)
			f.worker.Timers().Remove(func(job timer.Job) bool { return !slices.Contains(f.earlier, job) })
			f.closeStubs(true)
			return 0
		},
		"start": func(L *glua.LState) int { return f.await(L, f.start) },
		"restart": func(L *glua.LState) int {
			return f.await(L, func(ctx context.Context) error {
				f.rig.Stop()
				f.emptyDicts()
				return f.start(ctx)
			})
		},
		"reload": f.onGateway(func(ctx context.Context) error {
			defer f.settle(ctx)
			return f.rig.Reload()
		}),
		"drill": func(L *glua.LState) int {
			name := lval.CheckString(L, 1)
			return f.onGateway(func(context.Context) error { return f.rig.Drill(name) })(L)
		},
		"advance": func(L *glua.LState) int {
			by, jump := ngxapi.Milliseconds(lval.CheckNumber(L, 1)), lval.Truthy(L.Get(2))
			return f.onGateway(func(ctx context.Context) error { f.advance(ctx, by, jump); return nil })(L)
		},
		"source": func(L *glua.LState) int {
			text, err := os.ReadFile(f.path)
			if err != nil {
				lval.Raise(L, glua.LString(err.Error()))
			}
			return lval.Return(L, glua.LString(textfile.Decode(text)))
		},
		"listeners": f.listeners,
		"open_stub": f.openStub,
		"close_stub": func(L *glua.LState) int {
			address := lval.CheckString(L, 1)
			f.closeStubsIf(func(s *stub) bool { return s.addr.String() == address })
			return 0
		},
		"log":     func(L *glua.LState) int { return lval.Return(L, list(f.rig.Log.Lines())) },
		"elapsed": func(L *glua.LState) int { return lval.Return(L, lval.Number(time.Since(started).Seconds())) },
		"diff": func(L *glua.LState) int {
			return lval.Return(L, glua.LString(udiff.Unified("expected", "got", lval.CheckString(L, 1)+"\n", lval.CheckString(L, 2)+"\n")))
		},
	}
}

// await does work on the rig without the worker's lock, which stubs and the spec's timers need meanwhile.
func (f *file) await(L *glua.LState, work func(context.Context) error) int {
	var err error
	luart.TaskOf(L).WaitContext(luart.Wait{Op: "gateway.test", Long: true}, func(ctx context.Context) {
		f.using.Lock()
		defer f.using.Unlock()
		err = work(ctx)
	})
	if err != nil {
		lval.Raise(L, glua.LString(err.Error()))
	}
	return 0
}

func (f *file) onGateway(work func(context.Context) error) glua.LGFunction {
	return func(L *glua.LState) int {
		return f.await(L, func(ctx context.Context) error {
			if err := f.start(ctx); err != nil {
				return err
			}
			return work(ctx)
		})
	}
}

func (f *file) start(ctx context.Context) error {
	if f.rig.Config() != nil {
		return nil
	}
	defer f.settle(ctx)
	return f.rig.Start(f.prepare)
}

func (f *file) listeners(L *glua.LState) int {
	all := lval.NewTable(0, 0)
	for _, l := range f.rig.Listeners() {
		entry := lval.NewTable(0, 4)
		lval.SetString(entry, "asked", lval.Int(int(l.Asked.Port())))
		lval.SetString(entry, "port", lval.Int(int(l.Addr.Port())))
		lval.SetString(entry, "http", lval.Bool(l.HTTP))
		lval.SetString(entry, "tls", lval.Bool(l.TLS))
		lval.Append(all, entry)
	}
	return lval.Return(L, all)
}
