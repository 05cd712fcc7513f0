package httpcore

import "time"

// SetLimitRate sets $limit_rate, in bytes a second; 0 is no limit.
func (r *Request) SetLimitRate(rate int64) { r.rate, r.rateSet = rate, true }

// Paced reports whether limit_rate applies. Writes with Hold escape it.
func (r *Request) Paced() bool { return r.rate > 0 }

// writePaced keeps to limit_rate. As in nginx, a second's worth may go at once.
func (r *Request) writePaced(p []byte, flags WriteFlags) error {
	for {
		sent, _ := r.stream.Sent()
		allowed := r.rateAfter + int64(float64(r.rate)*(time.Since(r.Start).Seconds()+1)) - sent
		if allowed >= int64(len(p)) {
			return r.stream.WriteBody(p, flags)
		}
		allowed = max(allowed, 0)
		if err := r.stream.WriteBody(p[:allowed], Flush); err != nil {
			return err
		}
		p = p[allowed:]
		if err := r.Sleep(50*time.Millisecond, false); err != nil {
			return err
		}
	}
}
