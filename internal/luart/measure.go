package luart

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"gateway/internal/sys/histogram"
	"gateway/internal/timer"
)

// phaseTimes has a place for each bit of Phases.
type phaseTimes [32]struct {
	phase atomic.Pointer[Phase]
	times histogram.Histogram
}

// TimePhases has every handler's run timed, at the cost of one reading of the clock.
func (rt *Runtime) TimePhases() { rt.phaseTimes.CompareAndSwap(nil, new(phaseTimes)) }

// PhaseTimes returns the durations of the phases that have run since TimePhases, by name.
func (rt *Runtime) PhaseTimes() map[string]*histogram.Histogram {
	byName := map[string]*histogram.Histogram{}
	if all := rt.phaseTimes.Load(); all != nil {
		for i := range all {
			if phase := all[i].phase.Load(); phase != nil {
				byName[phase.Name] = &all[i].times
			}
		}
	}
	return byName
}

// measure notes the time of a task that has ended.
func (t *Task) measure() {
	rt := t.worker.rt
	if all := rt.phaseTimes.Load(); all != nil {
		slot := &all[bits.TrailingZeros32(uint32(t.Phase.Bit))%len(all)]
		if slot.phase.Load() == nil {
			slot.phase.Store(t.Phase)
		}
		slot.times.Observe(rt.now() - t.started)
	}
}

// stringChunk stands for a chunk from loadstring in spans and labels, since its source may quote a request.
const stringChunk = "[string]"

var firstFrame = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\n\t(?:\[string ".*"\]|(.*?))(:\d+):`) })

// Summary says where the error was raised. It leaves out the message, which may quote a request.
func (e *Error) Summary() string {
	if frame := firstFrame().FindStringSubmatch(e.Traceback); frame != nil {
		return "Lua error at " + cmp.Or(frame[1], stringChunk) + frame[2]
	}
	return "Lua error"
}

// endTimerSpan ends the span of a timer's run, as an error unless the run was clean.
func (t *Task) endTimerSpan(site timer.Site, run timer.Run) {
	var reasons []string
	if t.result.Err != nil {
		reasons = append(reasons, t.result.Err.Summary())
	} else if run.Failed {
		reasons = append(reasons, "Lua error in a light thread")
	}
	note := func(what string, count int) {
		if count > 0 {
			reasons = append(reasons, fmt.Sprintf("%s: %d", what, count))
		}
	}
	note("failed socket calls", run.SocketFailures)
	note("errors from Redis", run.RedisRefusals)
	note("logged errors", run.LoggedErrors)
	if reasons != nil {
		t.Span.Fail(strings.Join(reasons, ", "))
	}
	t.Span.Rename(fmt.Sprintf("timer %s:%d", site.File[strings.LastIndexByte(site.File, '/')+1:], site.Line))
	t.Span.Text("code.filepath", site.File)
	t.Span.Number("code.lineno", int64(site.Line))
	t.Span.Number("gateway.worker", int64(t.worker.ID))
	t.Span.End()
}
