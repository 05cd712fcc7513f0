package peers

import (
	"strconv"
	"time"

	"gateway/internal/config"
)

// Try is the record of one try, as the $upstream_* variables show it.
type Try struct {
	Peer   string
	Status int
	// The times are from the start of the try, and unknown until then.
	Connect, Header, Response time.Duration
	Length, Sent, Received    int64
	// newPass is set on the first try after an internal redirect.
	newPass bool
}

const unknown time.Duration = -1

// Variables returns those that every protocol has. of returns nil for a session with no tries.
func Variables[S config.Session](of func(S) *Tries) config.Variables[S] {
	return config.Variables[S]{
		Variable("upstream_addr", of, func(dst []byte, t *Try) []byte { return append(dst, t.Peer...) }),
		Variable("upstream_connect_time", of, func(dst []byte, t *Try) []byte { return AppendTime(dst, t.Connect) }),
		Variable("upstream_bytes_sent", of, func(dst []byte, t *Try) []byte { return strconv.AppendInt(dst, t.Sent, 10) }),
		Variable("upstream_bytes_received", of, func(dst []byte, t *Try) []byte { return strconv.AppendInt(dst, t.Received, 10) }),
	}
}

// Variable returns one with an item for each try.
func Variable[S config.Session](name string, of func(S) *Tries, item func(dst []byte, t *Try) []byte) config.Variable[S] {
	return config.Variable[S]{Name: name, Append: func(dst []byte, s S) ([]byte, bool) {
		tries := of(s)
		if tries == nil {
			return dst, false
		}
		for i := range tries.records {
			t := &tries.records[i]
			switch {
			case i == 0:
			case t.newPass:
				dst = append(dst, " : "...)
			case t.Peer == "": // nginx takes a try that has no peer yet for the end of a pass
				dst = append(dst, " : "...)
				continue
			default:
				dst = append(dst, ", "...)
			}
			dst = item(dst, t)
		}
		return dst, len(tries.records) > 0
	}}
}

// AppendTime appends one of a Try's times.
func AppendTime(dst []byte, d time.Duration) []byte {
	if d == unknown {
		return append(dst, '-')
	}
	return config.AppendSeconds(dst, d)
}
