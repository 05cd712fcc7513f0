package transport

import (
	"context"
	"testing"
	"testing/synctest"

	"gateway/internal/http/httpcore"
)

func TestDrainWaitsForAConnectionThatIsBeingAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{}
		g := &Generation{server: s, idle: httpcore.NewSignal()}
		ln := &listener{server: s}
		ln.binding.Store(&binding{gen: g})
		ln.accepting.Add(1)
		g.draining.Store(true)
		ln.retire()
		ended := make(chan struct{})
		go func() {
			g.Wait(context.Background())
			close(ended)
		}()
		synctest.Wait()
		select {
		case <-ended:
			t.Error("the drain ended before the accepting had")
		default:
		}
		ln.accepting.Done()
		<-ended
	})
}
