package cosocket

import (
	"math/rand/v2"
	"testing"

	"gateway/internal/net/resp"
)

func TestRedisIsRecognisedHoweverRepliesAreSplit(t *testing.T) {
	const ping = "*1\r\n$4\r\nPING\r\n"
	random := rand.New(rand.NewPCG(5, 6))
	for _, c := range []struct {
		sent, received string
		redis          bool
		refusals       int
	}{
		{ping, "", true, 0},
		{"*1\r\n", "+PONG\r\n", true, 0},
		{ping, "-READONLY You can't write against a read only replica.\r\n:-1\r\n-OOM no\r\n", true, 2},
		{ping, "+OK\r\n+QUEUED\r\n*2\r\n$-1\r\n-WRONGTYPE Operation\r\n", true, 1},
		{ping, "$13\r\n\r\n-READONLY\r\n\r\n$0\r\n\r\n-ERR x\r\n", true, 1},
		{ping, "-NOSCRIPT No matching script.\r\n-MOVED 1 a:1\r\n-ASK 1 a:1\r\n-BUSYGROUP exists\r\n", true, 3},
		{ping, "%1\r\n=6\r\ntxt:\n-\r\n_\r\n!5\r\nERR x\r\n", true, 1},
		{"PING\r\n", "-NOAUTH Authentication required.\r\n", true, 1},
		{"INCR n\r\n", ":1\r\n", true, 0},
		{"GET / HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK\r\n\r\n-ERR x\r\n", false, 0},
		{"get k\r\n", "END\r\n", false, 0},
		{"2-3\n", "-1\n-ERR x\r\n", false, 0},
		{"* hello\r\n", "* hello\r\n", false, 0},
		{"", "+OK POP3 ready\r\n-ERR x\r\n", false, 0},
	} {
		for range 50 {
			var w respWatcher
			w.sent([]byte(c.sent))
			var tally resp.Tally
			for rest := []byte(c.received); len(rest) > 0; {
				n := 1 + random.IntN(len(rest))
				w.replied(rest[:n], &tally)
				rest = rest[n:]
			}
			refusals := tally.Refusals()
			if redis := w.protocol == redisProtocol; redis != c.redis || refusals != c.refusals {
				t.Fatalf("%q, %q: Redis %v with %d refusals, want %v with %d", c.sent, c.received, redis, refusals, c.redis, c.refusals)
			}
		}
	}
}
