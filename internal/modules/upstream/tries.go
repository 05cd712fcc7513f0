package upstream

import (
	"strconv"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
)

// try is the record of one attempt, as the $upstream_* variables show it.
type try struct {
	peer   string
	status int
	// The times are from the start of the try, and unknown until then.
	connect, header, response time.Duration
	length, sent, received    int64
	// newPass is set on the first try after an internal redirect.
	newPass bool
}

const unknown time.Duration = -1

func (c *Call) try() *try { return &c.tries[len(c.tries)-1] }

func (c *Call) beginTry() {
	c.tryStart = time.Now()
	if c.triesMade == 0 {
		c.start = c.tryStart
	}
	c.tries = append(c.tries, try{connect: unknown, header: unknown, response: unknown, newPass: c.triesMade == 0})
	c.triesMade++
	c.Sent, c.Received, c.bodySize, c.reused, c.sent = 0, 0, 0, false, false
	c.Reply.reset()
}

// finishTry ends the try in hand, if there is one.
func (c *Call) finishTry() {
	if c.triesMade > 0 && c.try().response == unknown {
		c.finishTryAt(c.tryStart.Add(time.Since(c.tryStart))) // reads one clock, where time.Now reads two
	}
}

func (c *Call) finishTryAt(now time.Time) {
	c.release(now)
	t := c.try()
	t.response, t.length, t.sent, t.received = now.Sub(c.tryStart), c.bodySize, c.Sent, c.Received
}

func variables() config.Variables[*httpcore.Request] {
	return config.Variables[*httpcore.Request]{
		perTry("upstream_addr", func(dst []byte, t *try) []byte { return append(dst, t.peer...) }),
		perTry("upstream_status", func(dst []byte, t *try) []byte {
			if t.status == 0 {
				return append(dst, '-')
			}
			return strconv.AppendInt(dst, int64(t.status), 10)
		}),
		perTry("upstream_connect_time", func(dst []byte, t *try) []byte { return appendSeconds(dst, t.connect) }),
		perTry("upstream_header_time", func(dst []byte, t *try) []byte { return appendSeconds(dst, t.header) }),
		perTry("upstream_response_time", func(dst []byte, t *try) []byte { return appendSeconds(dst, t.response) }),
		perTry("upstream_response_length", func(dst []byte, t *try) []byte { return strconv.AppendInt(dst, t.length, 10) }),
		perTry("upstream_bytes_sent", func(dst []byte, t *try) []byte { return strconv.AppendInt(dst, t.sent, 10) }),
		perTry("upstream_bytes_received", func(dst []byte, t *try) []byte { return strconv.AppendInt(dst, t.received, 10) }),
		ofReply("upstream_http_", func(reply *Reply, name string) (string, bool) { return reply.Headers.Variable(name) }),
		ofReply("upstream_trailer_", func(reply *Reply, name string) (string, bool) { return reply.Trailers.Variable(name) }),
		ofReply("upstream_cookie_", func(reply *Reply, name string) (string, bool) {
			return reply.Headers.SetCookie(name)
		}),
		// There is no cache, and nginx leaves this empty where there is none.
		{Name: "upstream_cache_status", Get: func(*httpcore.Request) (string, bool) { return "", false }},
	}
}

// perTry is a variable with an item for each try.
func perTry(name string, item func(dst []byte, t *try) []byte) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: name, Append: func(dst []byte, r *httpcore.Request) ([]byte, bool) {
		c := calls.Get(r)
		if c == nil {
			return dst, false
		}
		for i := range c.tries {
			t := &c.tries[i]
			switch {
			case i == 0:
			case t.newPass:
				dst = append(dst, " : "...)
			case t.peer == "": // nginx takes a try that has no peer yet for the end of a pass
				dst = append(dst, " : "...)
				continue
			default:
				dst = append(dst, ", "...)
			}
			dst = item(dst, t)
		}
		return dst, len(c.tries) > 0
	}}
}

func ofReply(prefix string, find func(reply *Reply, name string) (string, bool)) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: prefix, Prefix: func(r *httpcore.Request, name string) (string, bool) {
		if c := calls.Get(r); c != nil {
			return find(&c.Reply, name)
		}
		return "", false
	}}
}

func appendSeconds(dst []byte, d time.Duration) []byte {
	if d == unknown {
		return append(dst, '-')
	}
	ms := d.Milliseconds()
	return append(strconv.AppendInt(dst, ms/1000, 10), '.', byte('0'+ms/100%10), byte('0'+ms/10%10), byte('0'+ms%10))
}
