package streamtransport

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// slowSocket has accepted a client, and admits it only when it is told to.
type slowSocket struct {
	admit             chan struct{}
	stopped, released atomic.Bool
}

func (s *slowSocket) serve()   { <-s.admit }
func (s *slowSocket) stop()    { s.stopped.Store(true) }
func (s *slowSocket) release() { s.released.Store(true) }

func TestCloseWaitsForAClientThatWasAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &slowSocket{admit: make(chan struct{})}
		ln := &listener{sockets: []socket{slow}}
		ln.serving.Go(slow.serve)
		go ln.close()
		synctest.Wait()
		if !slow.stopped.Load() || slow.released.Load() {
			t.Errorf("before the client had a session: stopped %v, released %v", slow.stopped.Load(), slow.released.Load())
		}
		close(slow.admit)
		synctest.Wait()
		if !slow.released.Load() {
			t.Error("the socket was not released")
		}
	})
}
