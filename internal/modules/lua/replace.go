package lua

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/luart"
	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
)

// worker is one VM in a place among the workers. A fresh one takes the place after os.exit.
type worker struct {
	*luart.Worker
	born   time.Time
	exited sync.Once
	// releasePid ends the thread whose id is the worker's pid.
	releasePid func()
	// gone is set once it is to be replaced, and replaced is closed when it has been.
	gone     atomic.Bool
	replaced chan struct{}
	// ready, in a replacement, is closed once init_worker_by_lua has run.
	ready <-chan struct{}
}

// A worker that calls os.exit soon after it started is replaced after a pause, which doubles.
const (
	steadyAfter              = time.Second
	firstPause, longestPause = 10 * time.Millisecond, time.Second
)

// place is where a worker and its replacements are found.
type place struct {
	atomic.Pointer[worker]
	pause time.Duration
}

// pidMaker returns a source of numbers for ngx.worker.pid() that no other process has,
// which scripts need when they seed random ids with it. They are the ids of threads,
// unless count more of those would come near a limit on tasks.
func pidMaker(count int) func() (pid int, release func()) {
	const margin = 32
	if child.TaskRoom() < count+margin {
		return func() (int, func()) { return child.UnusedID(), func() {} }
	}
	return func() (int, func()) {
		released := make(chan struct{})
		return child.ReserveThreadID(released), sync.OnceFunc(func() { close(released) })
	}
}

func newWorker(vm *luart.Worker, releasePid func()) *worker {
	return &worker{Worker: vm, born: time.Now(), releasePid: releasePid, replaced: make(chan struct{})}
}

// current returns the worker in each place.
func (m *machine) current() (all []*worker) {
	for i := range m.workers {
		all = append(all, m.workers[i].Load())
	}
	return all
}

// workerExited is told of os.exit, under vm's lock.
func (m *machine) workerExited(vm *luart.Worker) {
	for i := range m.workers {
		if w := m.workers[i].Load(); w.Worker == vm && !w.gone.Swap(true) {
			go m.replace(i, w, true)
		}
	}
}

// replace puts a fresh copy of what init_by_lua made in old's place, and starts it.
func (m *machine) replace(i int, old *worker, exited bool) {
	p := &m.workers[i]
	defer close(old.replaced)
	if exited {
		old.exited.Do(func() {}) // os.exit skips exit_worker_by_lua
	}
	m.replacing.Lock()
	pause := p.pause
	if !exited || time.Since(old.born) >= steadyAfter {
		pause = 0
	}
	p.pause = min(max(2*pause, firstPause), longestPause)
	m.replacing.Unlock()
	select {
	case <-time.After(pause):
	case <-m.ending:
	}

	next := m.succeed(i, old)
	if next == nil {
		return
	}
	go m.retire(old)
	if h := m.settings.initWorker; h != nil {
		next.Run(m.call(luart.InitWorker, h.chunk))
	}
}

// succeed returns the worker that is now in old's place, or nil if it is too late for one.
// It is held back from requests until old.replaced is closed.
func (m *machine) succeed(i int, old *worker) *worker {
	m.replacing.Lock()
	defer m.replacing.Unlock()
	if m.draining {
		return nil
	}
	old.releasePid()
	pid, release := old.Pid, func() {}
	if api := m.api; api.Master {
		pid, release = pidMaker(1)()
		if i < len(api.Pids) {
			api.Pids[i].Store(int64(pid))
		}
	}
	next := newWorker(m.template.Replacement(old.Worker, pid), release)
	next.ready = old.replaced
	m.workers[i].Store(next)
	m.config.Main.Log.Logf(errlog.Notice, "worker %d is replaced by %d", old.Pid, pid)
	return next
}

// retire closes a worker that was replaced, once its calls have ended.
func (m *machine) retire(w *worker) {
	defer w.Close()
	select {
	case <-w.Timers().Idle():
		m.exit(w)
	case <-m.closed:
	}
	for !w.Idle() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-m.closed:
			return
		}
	}
}

// stopReplacing comes before the workers are told to end, so that none is missed.
func (m *machine) stopReplacing() {
	m.replacing.Lock()
	defer m.replacing.Unlock()
	if !m.draining {
		m.draining = true
		close(m.ending)
	}
}

// serving waits until the place has a worker that has run init_worker_by_lua. If none
// will come, it returns the last.
func (p *place) serving() *worker {
	for {
		w := p.Load()
		if w.ready != nil {
			<-w.ready
		}
		if !w.gone.Load() {
			return w
		}
		<-w.replaced
		if p.Load() == w {
			return w
		}
	}
}

// Pause tells a started configuration's workers that they are exiting, as a drain does,
// and returns a function that waits for their timers. Resume undoes it.
func Pause(c *config.Config) (wait func(context.Context)) {
	var workers []*worker
	for _, m := range running(c) {
		workers = append(workers, m.current()...)
	}
	for _, w := range workers {
		w.Timers().Shutdown()
	}
	return func(ctx context.Context) {
		for _, w := range workers {
			select {
			case <-w.Timers().Idle():
			case <-ctx.Done():
			}
		}
	}
}

// Resume replaces every worker, as nginx forks new ones: init_by_lua does not run again.
func Resume(c *config.Config) {
	var started sync.WaitGroup
	for _, m := range running(c) {
		for i, w := range m.current() {
			if !w.gone.Swap(true) {
				started.Go(func() { m.replace(i, w, false) })
			}
		}
	}
	started.Wait()
}

// Supervise gives a configuration that has not started its supervisor's pid, and the keeper of its code.
func Supervise(c *config.Config, pid int, keeper *luart.Keeper) {
	for _, m := range running(c) {
		m.api.SupervisorPid = pid
		m.runtime.SetKeeper(keeper)
	}
}

// HasInit reports whether a configuration has init_by_lua.
func HasInit(c *config.Config) bool {
	return slices.ContainsFunc(running(c), func(m *machine) bool { return m.settings.init != nil })
}
