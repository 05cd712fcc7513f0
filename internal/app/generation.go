package app

import (
	"context"
	"slices"
	"sync"
	"time"

	"gateway/internal/app/status"
	"gateway/internal/config"
	"gateway/internal/modules/process"
	"gateway/internal/sys/errlog"
)

// generation is one configuration with its connections: what a set of worker
// processes is to nginx.
type generation struct {
	config *config.Config
	front  front
	// paused are the fronts from before a Resume, which may still have requests.
	paused []front
	load   *supervisedLoad
	// newStatus is a status listener that the generation before did not have.
	newStatus *status.Listener

	mu      sync.Mutex // guards a change of front, and keeps logs from being reopened once they are to be closed
	closing bool
	closed  chan struct{}
}

// abandon releases a generation that never started.
func (g *generation) abandon() {
	g.newStatus.Close()
	if g.front != nil {
		g.front.Abandon()
	}
	if g.config != nil {
		g.config.Close()
	}
}

func (g *generation) drain() {
	g.front.Drain()
	g.config.Drain()
}

func (g *generation) fronts() []front {
	g.mu.Lock()
	defer g.mu.Unlock()
	return append(slices.Clone(g.paused), g.front)
}

func (g *generation) waitForRequests(ctx context.Context) {
	for _, front := range g.fronts() {
		front.Wait(ctx)
	}
}

// limit ends ctx after worker_shutdown_timeout.
func (g *generation) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if timeout := process.Of(g.config).ShutdownTimeout; timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return context.WithCancel(ctx)
}

// wait returns when requests and timers have ended, or the time for that has.
func (g *generation) wait(ctx context.Context) {
	ctx, cancel := g.limit(ctx)
	defer cancel()
	g.waitForRequests(ctx)
	g.config.Wait(ctx)
	if ctx.Err() == context.DeadlineExceeded {
		g.config.Main.Log.Logf(errlog.Notice, "worker_shutdown_timeout has passed, closing what is left")
	}
}

func (g *generation) reopen() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing {
		return nil
	}
	return g.config.Reopen()
}

// cutOffGrace is how long requests that were cut off have to write their log lines.
const cutOffGrace = 500 * time.Millisecond

func (g *generation) close() {
	g.mu.Lock()
	first := !g.closing
	g.closing = true
	g.mu.Unlock()
	if first {
		for _, front := range g.fronts() {
			front.Close()
		}
		g.config.Halt()
		grace, cancel := context.WithTimeout(context.Background(), cutOffGrace)
		defer cancel()
		g.waitForRequests(grace)
		g.config.Close()
		close(g.closed)
	}
}
