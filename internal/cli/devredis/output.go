package devredis

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

// How far a client may fall behind. The first is Redis's default for subscribers.
const (
	subscriberLimit = 32 << 20
	clientLimit     = 1 << 30
)

var errBehind = errors.New("the client does not read its replies")

// Output is a client's output buffer. The store writes while it holds its lock, so
// a client that does not read must never make it wait. The zero value is ready.
type Output struct {
	// Subscriber lowers the limit.
	Subscriber atomic.Bool

	mu      sync.Mutex
	pending []byte
	more    chan struct{}
}

// Pass copies replies until the store has ended and all are sent, or the client is too
// far behind. The caller then closes the client.
func (o *Output) Pass(client io.Writer, store io.ReadCloser) {
	o.more = make(chan struct{}, 1)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range o.more {
			o.mu.Lock()
			batch := o.pending
			o.pending = nil
			o.mu.Unlock()
			if _, err := client.Write(batch); err != nil {
				_ = store.Close()
			}
		}
	}()
	_, err := io.Copy(o, store)
	_ = store.Close()
	close(o.more)
	if !errors.Is(err, errBehind) {
		<-sent
	}
}

// Write is for Pass.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) > clientLimit || o.Subscriber.Load() && len(o.pending) > subscriberLimit {
		return 0, errBehind
	}
	o.pending = append(o.pending, p...)
	select {
	case o.more <- struct{}{}:
	default:
	}
	return len(p), nil
}
