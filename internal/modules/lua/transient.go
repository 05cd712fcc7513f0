package lua

import (
	"sync"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

// transientSet holds the VMs of lua_code_cache off. Each serves one request, and
// lives on until the timers that it set have run.
type transientSet struct {
	mu       sync.Mutex
	live     map[*luart.Worker]struct{}
	draining bool
	ended    sync.WaitGroup
}

var transientKey = httpcore.NewLocal[luart.Worker]()

// transientFor gives r a new VM, in which init_by_lua has run again, as nginx does.
func (m *machine) transientFor(r *httpcore.Request) *luart.Worker {
	if w := transientKey.Get(r); w != nil {
		return w
	}
	w := m.newTransient(r.Conn)
	transientKey.Set(r, w)
	r.OnEnd(httpcore.CleanerFunc(func(*httpcore.Request) { go m.transient.retire(w) }))
	return w
}

// newTransient returns a VM that the caller must retire.
func (m *machine) newTransient(conn *inbound.Connection) *luart.Worker {
	w := m.workerOf(conn).NewStandIn()
	m.transient.add(w)
	if h := m.settings.init; h != nil {
		w.Run(m.call(luart.Init, h.chunk.Fresh()))
	}
	return w
}

func (s *transientSet) add(w *luart.Worker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live == nil {
		s.live = map[*luart.Worker]struct{}{}
	}
	s.live[w] = struct{}{}
	s.ended.Add(1)
	if s.draining {
		w.Timers().Shutdown()
	}
}

func (s *transientSet) retire(w *luart.Worker) {
	defer s.ended.Done()
	<-w.Timers().Idle()
	w.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.live, w)
}

func (s *transientSet) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	for w := range s.live {
		w.Timers().Shutdown()
	}
}

func (s *transientSet) wait() { s.ended.Wait() }

func (s *transientSet) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.live {
		go w.Close()
	}
}
