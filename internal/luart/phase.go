package luart

// A Phase is where Lua runs. The host defines those of its protocol, as package
// variables that never change.
type Phase struct {
	// Name is what ngx.get_phase gives, such as "header_filter".
	Name string
	// Context is the name in nginx's errors, such as "header_filter_by_lua*".
	Context string
	// FailureContext replaces Context in the report of an uncaught error, if it is set.
	FailureContext string
	// Bit stands for the phase in a set. No two phases of one VM have the same.
	Bit Phases
	// Yields is set where Lua may wait.
	Yields bool
}

// Phases is a set of phases.
type Phases uint32

const (
	// Yieldable stands for all phases that yield, whichever protocol defines them.
	Yieldable Phases = 1 << 31
	// AnyPhase is every phase.
	AnyPhase = Yieldable - 1
)

// The phases that belong to no protocol. Their bits are those of ngx.get_raw_phase.
var (
	Timer      = &Phase{Name: "timer", Context: "ngx.timer", Bit: 1 << 7, Yields: true}
	InitWorker = &Phase{Name: "init_worker", Context: "init_worker_by_lua*", Bit: 1 << 8}
	ExitWorker = &Phase{Name: "exit_worker", Context: "exit_worker_by_lua*", Bit: 1 << 13}
	Init       = &Phase{Name: "init", Context: "init_by_lua*", Bit: 1 << 17}
	// Thread is a function run by ngx.run_worker_thread.
	Thread = &Phase{Name: "thread", Context: "ngx.run_worker_thread", Bit: 1 << 18}
)

// In reports whether p is in a set.
func (p *Phase) In(set Phases) bool { return set&p.Bit != 0 || p.Yields && set&Yieldable != 0 }

// startsOrStops reports the phases whose errors nginx names by their directive.
func (p *Phase) startsOrStops() bool { return p == Init || p == InitWorker || p == ExitWorker }
