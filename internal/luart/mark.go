package luart

import "slices"

// Mark is a moment in a task, from which StopSince counts.
type Mark struct {
	lastTask uint64
	threads  []*fiber
}

// Mark returns the present moment.
func (t *Task) Mark() Mark { return Mark{t.worker.lastTask, slices.Clone(t.children)} }

// StopSince kills the light threads that t has started since m, and aborts the
// worker's other tasks that have begun since. Only t's entry thread may call it.
func (t *Task) StopSince(m Mark) {
	for _, child := range t.children {
		if !slices.Contains(m.threads, child) {
			child.kill()
		}
	}
	for other := t.worker.live.first; other != nil; other = other.next {
		if other != t && other.id > m.lastTask {
			other.Ref().Abort()
		}
	}
}
