package lua

import (
	"math"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

// heldLong is how long one call may have had a worker before new connections avoid it.
const heldLong = 10 * time.Millisecond

// workerOf returns a connection's worker. It waits while that is being replaced.
func (m *machine) workerOf(conn *httpcore.Connection) *luart.Worker {
	return m.placeOf(conn).serving().Worker
}

// placeOf chooses a connection's worker at first use, and keeps it as nginx does.
func (m *machine) placeOf(conn *httpcore.Connection) *place {
	if conn.Worker.Load() == 0 {
		chosen := chooseWorker(conn.Number, m.serving, func(i uint64) time.Duration {
			if w := m.workers[i].Load(); !w.gone.Load() {
				return w.Held()
			}
			return math.MaxInt64
		})
		conn.Worker.CompareAndSwap(0, chosen+1) // Streams of one connection may get here together.
	}
	// A reload may have lowered the count.
	return &m.workers[(conn.Worker.Load()-1)%m.serving]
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
