package redisclient

import (
	"errors"
	"net"
	"testing"
	"time"

	"gateway/internal/cosocket"
)

func TestSilentServerGivesTimeout(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	var set Set
	defer set.Close()
	for _, mode := range []Mode{Single, Sentinel, Cluster} {
		for _, secure := range []bool{false, true} {
			o := Options{Mode: mode, Addrs: listener.Addr().String(), Master: "main", TLS: secure, PoolSize: 4, Timeout: 20 * time.Millisecond}
			client, err := set.Get(o, &cosocket.TLSSettings{})
			if err != nil {
				t.Fatal(err)
			}
			for _, reply := range []Reply{client.Do(t.Context(), Command{"get", "a"}), client.Batch(t.Context(), []Command{{"get", "a"}}, false)} {
				if !errors.Is(reply.Failure, ErrTimeout) || reply.Failure.Error() != "timeout" {
					t.Errorf("mode %d, TLS %v: got %+v", mode, secure, reply)
				}
			}
		}
	}
}
