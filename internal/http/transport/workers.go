package transport

import (
	"slices"
	"sync"
	"time"
)

// job is work for a pooled goroutine, which lends it its buffers.
type job interface{ run(x *exchange) }

// workerPool keeps goroutines between requests, because a new one pays to grow
// its stack. The one that rested last works next, while it is still in the cache.
type workerPool struct {
	mu      sync.Mutex
	resting []chan job
	// surplus is the fewest that have been resting since the last sweep.
	surplus  int
	sweeping bool
}

const sweepInterval = 2 * time.Second

// submit never waits.
func (p *workerPool) submit(j job) {
	p.mu.Lock()
	last := len(p.resting) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(j)
		return
	}
	inbox := p.resting[last]
	p.resting, p.surplus = p.resting[:last], min(p.surplus, last)
	p.mu.Unlock()
	inbox <- j
}

func (p *workerPool) work(j job) {
	inbox, x := make(chan job, 1), new(exchange)
	for ; j != nil; j = <-inbox {
		j.run(x)
		p.mu.Lock()
		p.resting = append(p.resting, inbox)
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
	for _, inbox := range p.resting[:p.surplus] {
		close(inbox)
	}
	p.resting = slices.Delete(p.resting, 0, p.surplus)
	p.surplus = len(p.resting)
	p.sweeping = p.surplus > 0
	if p.sweeping {
		time.AfterFunc(sweepInterval, p.sweep)
	}
}
