package lua

import (
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

// heldLong is how long one call may have had a worker before new connections avoid it.
const heldLong = 10 * time.Millisecond

// workerOf chooses a connection's worker at first use, and keeps it as nginx does.
func (m *machine) workerOf(conn *httpcore.Connection) *luart.Worker {
	if conn.Worker.Load() == 0 {
		chosen := chooseWorker(conn.Number, m.serving, func(i uint64) time.Duration { return m.workers[i].Held() })
		conn.Worker.CompareAndSwap(0, chosen+1) // Streams of one connection may get here together.
	}
	// A reload may have lowered the count.
	return m.workers[(conn.Worker.Load()-1)%m.serving].Worker
}

// chooseWorker spreads connections evenly over the workers that are not held
// long. If all are, it takes the one that has been held for the shortest time.
func chooseWorker(number, count uint64, held func(worker uint64) time.Duration) uint64 {
	best := number % count
	shortest := held(best)
	if shortest < heldLong {
		return best
	}
	var free []uint64
	for i := range count {
		switch d := held(i); {
		case d < heldLong:
			free = append(free, i)
		case d < shortest:
			best, shortest = i, d
		}
	}
	if len(free) == 0 {
		return best
	}
	return free[number/count%uint64(len(free))]
}
