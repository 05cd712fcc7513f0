package spec

import (
	"context"
	"slices"
	"time"

	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/timer/clock"
)

const (
	// patience is how long one wait of a timer, such as for a reply, holds the clock back.
	patience = 250 * time.Millisecond
	// maxSettle is the same for timers that never rest.
	maxSettle    = 2 * time.Second
	settlePeriod = 100 * time.Microsecond
)

func (f *file) runtimes() []*luart.Runtime {
	all := []*luart.Runtime{f.worker.Runtime()}
	if cfg := f.rig.Config(); cfg != nil {
		all = append(all, lua.Runtimes(cfg)...)
	}
	return all
}

// settle waits for the timers that are due to do their work.
func (f *file) settle(ctx context.Context) {
	isBusy := func(rt *luart.Runtime) bool { return !rt.Settled(time.Now(), patience) }
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < maxSettle && slices.ContainsFunc(f.runtimes(), isBusy); {
		time.Sleep(max(settlePeriod, time.Since(began)/8))
	}
}

// advance moves the clock, stopping wherever a timer is due unless it is to jump.
func (f *file) advance(ctx context.Context, by time.Duration, jump bool) {
	f.settle(ctx)
	for by > 0 && ctx.Err() == nil {
		step, runtimes := by, f.runtimes()
		for _, rt := range runtimes {
			if !jump {
				step = min(by, max(rt.NextWake(step), time.Microsecond))
			}
		}
		clock.Advance(step)
		for _, rt := range runtimes {
			rt.Skip(step)
		}
		by -= step
		f.settle(ctx)
	}
}
