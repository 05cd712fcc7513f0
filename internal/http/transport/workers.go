package transport

import (
	"math"
	"slices"
	"sync"
	"time"
)

// job is work for a pooled goroutine, which lends it its buffers.
type job interface{ run(x *exchange) }

// workerPool keeps goroutines between requests, because a new one pays to grow
// its stack. A goroutine that ends a job takes the next in the queue, so requests
// that never wait share one stack and one set of buffers, which stay in the cache.
// While jobs are queued another goroutine is always on its way, so a job that does
// wait holds up no other. The one that rested last is called first.
type workerPool struct {
	mu sync.Mutex
	// queue[taken:] are the jobs that wait.
	queue []job
	taken int
	// called is how many goroutines are on their way to the queue.
	called  int
	resting []chan struct{}
	// surplus is the fewest that have been resting since the last sweep.
	surplus  int
	sweeping bool
}

// maxCalled is two because Go keeps the goroutine that was woken last for the
// processor that woke it. An idle processor can take the other at once.
const maxCalled = 2

const sweepInterval = 2 * time.Second

// submit never waits.
func (p *workerPool) submit(j job) {
	mostCalled := maxCalled
	if _, isStream := j.(*http2Stream); isStream {
		// With a goroutine called for each, a connection's streams run in a row, and share its writes.
		mostCalled = math.MaxInt
	}
	p.mu.Lock()
	if p.taken > len(p.queue)/2 {
		p.queue, p.taken = slices.Delete(p.queue, 0, p.taken), 0
	}
	p.queue = append(p.queue, j)
	p.unlockAndCall(mostCalled)
}

// unlockAndCall sends a goroutine to the queue, unless enough are on their way.
func (p *workerPool) unlockAndCall(mostCalled int) {
	if p.called >= min(len(p.queue)-p.taken, mostCalled) {
		p.mu.Unlock()
		return
	}
	p.called++
	last := len(p.resting) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work()
		return
	}
	call := p.resting[last]
	p.resting, p.surplus = p.resting[:last], min(p.surplus, last)
	p.mu.Unlock()
	call <- struct{}{}
}

func (p *workerPool) work() {
	call, x := make(chan struct{}, 1), new(exchange)
	for needed := true; needed; _, needed = <-call {
		p.mu.Lock()
		p.called--
		for p.taken < len(p.queue) {
			j := p.queue[p.taken]
			p.queue[p.taken] = nil
			p.taken++
			p.unlockAndCall(maxCalled)
			j.run(x)
			p.mu.Lock()
		}
		p.resting = append(p.resting, call)
		if !p.sweeping {
			p.sweeping = true
			time.AfterFunc(sweepInterval, p.sweep)
		}
		p.mu.Unlock()
	}
}

// sweep ends the goroutines that were not needed since the last sweep.
func (p *workerPool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, call := range p.resting[:p.surplus] {
		close(call)
	}
	p.resting = slices.Delete(p.resting, 0, p.surplus)
	p.surplus = len(p.resting)
	p.sweeping = p.surplus > 0
	if p.sweeping {
		time.AfterFunc(sweepInterval, p.sweep)
	}
}
