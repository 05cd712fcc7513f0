package cosocket

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"
)

// reading returns a socket whose peer sends text and leaves.
func (r *rig) reading(text string) *Socket {
	r.listen("127.0.0.2", func(c net.Conn) { _, _ = io.WriteString(c, text) })
	return r.connect()
}

func outcome(data []byte, err error) string { return fmt.Sprint(string(data), " ", err) }

func TestReads(t *testing.T) {
	r := parallelRig(t)
	big := strings.Repeat("0123456789", 100000)
	for _, size := range []int64{3, chunkSize, 100000} {
		r.Settings.BufferSize = size
		s := r.reading("a\rb\r\n\n" + big + "xyrest")
		r.equal(outcome(s.ReadLine(r)), "ab <nil>")
		r.equal(outcome(s.ReadLine(r)), " <nil>")
		r.equal(outcome(s.ReadN(r, len(big)+1)) == big+"x <nil>", true)
		r.equal(outcome(s.ReadAny(r, 1)), "y <nil>")
		r.equal(outcome(s.ReadAll(r)), "rest <nil>")
		r.equal(outcome(s.ReadAll(r)), " <nil>")
		r.equal(outcome(r.reading("part").ReadN(r, 1<<40)), "part closed")
	}
}

func TestReadTimeoutLeavesTheSocketOpen(t *testing.T) {
	r := parallelRig(t)
	r.serve("127.0.0.2")
	s := r.connect()
	s.Timeouts.Read = time.Millisecond
	r.equal(outcome(s.ReadLine(r)), " timeout")
	r.equal(<-r.logs, "lua tcp socket read timed out")
	s.Timeouts.Read = 0
	r.must(s.Send(r, []byte("who\n")))
	r.equal(outcome(s.ReadN(r, 3)), "127 <nil>")
	r.equal(s.Keepalive(0, 1), "unread data in buffer")
}

func TestSendTimeoutEndsSending(t *testing.T) {
	r := parallelRig(t)
	r.listen("127.0.0.2", func(net.Conn) { <-t.Context().Done() })
	s := r.connect()
	s.Timeouts.Send = time.Millisecond
	r.equal(s.Send(r, make([]byte, 32<<20)), "timeout")
	r.equal(s.CanWrite(), false)
	r.equal(s.Keepalive(0, 1), "closed")
}

func TestReadUntilAgreesWithSplit(t *testing.T) {
	r := parallelRig(t)
	random := rand.New(rand.NewPCG(3, 4))
	text := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "aab"[random.IntN(3)]
		}
		return string(b)
	}
	for range 100 {
		pattern, size := text(1+random.IntN(6)), random.IntN(4)
		input := text(200) + "!"
		r.Settings.BufferSize = 1 + random.Int64N(20)
		s, boundary := r.reading(input), NewBoundary(pattern, false)
		var got strings.Builder
		for err := error(nil); err == nil; {
			var data []byte
			var found bool
			data, found, err = s.ReadUntil(r, boundary, size)
			got.Write(data)
			if found {
				got.WriteByte('|')
			}
		}
		r.equal(got.String(), strings.ReplaceAll(input, pattern, "|"))
	}
}
