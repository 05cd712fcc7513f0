package luart

import "gateway/internal/timer"

// HastenTimers runs the pending timers whose host matches as soon as w is free,
// and reports whether there were any.
func (w *Worker) HastenTimers(match func(TimerHost) bool) bool {
	return w.timers.Hasten(func(job timer.Job) bool {
		j, ok := job.(*timerJob)
		return ok && match(j.host)
	})
}
