package luart

import (
	"context"
	"encoding/binary"
	"io"
	"path"
	"strconv"
	"time"

	"github.com/google/pprof/profile"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

const (
	// samplePeriod is a prime number of microseconds, so that it keeps step with no timer.
	samplePeriod = 2003 * time.Microsecond
	sampleDepth  = 128
	// maxStacks bounds a profile's memory. Further stacks keep only their innermost call.
	maxStacks = 50000
)

// site is a frame of a sample. Its proto is nil in a binding.
type site struct {
	proto *lua.FunctionProto
	pc    int
}

type stackCount struct {
	phase   *Phase
	sites   []site
	samples int64
	held    time.Duration
}

// Profile samples what holds each worker until ctx ends, and writes the stacks in pprof's
// format. Workers do nothing for it, so it costs nothing before or after, and the code
// runs as it always does. A call that waits does not hold its worker.
func Profile(ctx context.Context, runtimes func() []*Runtime, out io.Writer) error {
	p := sampler{ids: map[site]uint64{}, stacks: map[string]*stackCount{}}
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	start := time.Now()
	for last := start; ctx.Err() == nil; {
		<-ticker.C
		// Ticks are lost when every processor is busy.
		elapsed := time.Since(last)
		last = last.Add(elapsed)
		for _, rt := range runtimes() {
			for _, w := range rt.workerList() {
				p.sample(w, elapsed)
			}
		}
	}
	return p.profile(start).Write(out)
}

type sampler struct {
	ids    map[site]uint64
	stacks map[string]*stackCount
}

func (p *sampler) sample(w *Worker, elapsed time.Duration) {
	since := w.heldSince.Load()
	if since == 0 || w.paused.Load() {
		return
	}
	phase, sites := w.sampleStack()
	// If the lock has changed hands, the sample may be of two calls.
	if phase == nil || len(sites) == 0 || w.heldSince.Load() != since {
		return
	}
	key := p.key(phase, sites)
	if p.stacks[key] == nil && len(p.stacks) >= maxStacks {
		sites = []site{sites[0]}
		key = p.key(phase, sites)
	}
	if p.stacks[key] == nil {
		p.stacks[key] = &stackCount{phase: phase, sites: sites}
	}
	p.stacks[key].samples++
	p.stacks[key].held += elapsed
}

func (p *sampler) key(phase *Phase, sites []site) string {
	key := []byte(phase.Name + " ")
	for _, s := range sites {
		if p.ids[s] == 0 {
			p.ids[s] = uint64(len(p.ids) + 1)
		}
		key = binary.AppendUvarint(key, p.ids[s])
	}
	return string(key)
}

// sampleStack reads the running calls without the worker's lock, as sampleHolder does.
//
//go:norace
func (w *Worker) sampleStack() (phase *Phase, sites []site) {
	f := w.current
	if f == nil {
		return nil, nil
	}
	steps := 0
	for co := f.current; co != nil && steps < sampleDepth; co, steps = co.parent, steps+1 {
		th := co.thread
		if th == nil {
			break
		}
		for frame := vmview.OfState(th.L).CurrentFrame; frame != nil && steps < sampleDepth; frame, steps = frame.Parent, steps+1 {
			switch fn := frame.Fn; {
			case fn == nil:
			case !fn.IsG:
				sites = append(sites, site{fn.Proto, frame.Pc - 1})
			case fn.GFunction != nil: // Not a hidden frame.
				sites = append(sites, site{})
			}
		}
		if co == &f.root {
			break
		}
	}
	return f.task.Phase, sites
}

// valid reports whether s is in a Lua function. A sample may pair one call's function with another's place.
func (s site) valid() bool {
	return s.proto != nil && s.pc >= 0 && s.pc < len(s.proto.DbgSourcePositions)
}

// calleeName returns what the caller of sites[i] calls it.
func calleeName(sites []site, i int) string {
	if i+1 == len(sites) || !sites[i+1].valid() {
		return ""
	}
	return lval.CalleeName(sites[i+1].proto, sites[i+1].pc)
}

// definition is where a Lua function begins, or the name of a binding.
type definition struct {
	source string
	line   int
}

func (p *sampler) profile(start time.Time) *profile.Profile {
	held := &profile.ValueType{Type: "held", Unit: "nanoseconds"}
	out := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, held}, PeriodType: held, Period: int64(samplePeriod),
		TimeNanos: start.UnixNano(), DurationNanos: int64(time.Since(start)),
		Mapping: []*profile.Mapping{{ID: 1, File: "lua", HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
	}
	functions, locations := map[definition]*profile.Function{}, map[profile.Line]*profile.Location{}
	for _, stack := range p.stacks {
		sample := &profile.Sample{Value: []int64{stack.samples, int64(stack.held)}, Label: map[string][]string{"phase": {stack.phase.Name}}}
		for i, s := range stack.sites {
			name := calleeName(stack.sites, i)
			key := definition{name, -1}
			if s.proto != nil {
				key = definition{s.proto.SourceName, s.proto.LineDefined}
			} else if name == "" {
				continue // It is the runtime's own, and counts for the Lua that called it.
			}
			if functions[key] == nil {
				functions[key] = &profile.Function{ID: uint64(len(functions) + 1), StartLine: int64(max(key.line, 0))}
				out.Function = append(out.Function, functions[key])
			}
			line := profile.Line{Function: functions[key], Line: functions[key].StartLine}
			// A function may be called by several names, or by none.
			line.Function.Name = max(line.Function.Name, name)
			if s.valid() {
				line.Line = int64(s.proto.DbgSourcePositions[s.pc])
			}
			if locations[line] == nil {
				locations[line] = &profile.Location{ID: uint64(len(locations) + 1), Mapping: out.Mapping[0], Line: []profile.Line{line}}
				out.Location = append(out.Location, locations[line])
			}
			sample.Location = append(sample.Location, locations[line])
		}
		if len(sample.Location) > 0 {
			out.Sample = append(out.Sample, sample)
		}
	}
	for key, fn := range functions {
		key.describe(fn)
	}
	return out
}

// describe puts the place in the name, since pprof merges functions that are named alike.
func (d definition) describe(fn *profile.Function) {
	if d.line < 0 {
		fn.Name += " [builtin]"
		return
	}
	fn.Filename = siteOf(d.source, d.line).File
	place := fn.Filename
	if d.source != "" && d.source[0] == '@' {
		place = path.Join(path.Base(path.Dir(place)), path.Base(place))
	}
	switch {
	case d.line == 0:
		fn.Name = place
	case fn.Name == "":
		fn.Name = place + ":" + strconv.Itoa(d.line)
	default:
		fn.Name += " " + place + ":" + strconv.Itoa(d.line)
	}
}
