package cosocket

import (
	"bytes"
	"strconv"
	"strings"

	"gateway/internal/net/resp"
)

// protocol is what a connection is known to carry.
type protocol uint8

const (
	nothingSent protocol = iota
	// maybeRedis waits for the first reply, since an inline command such as
	// "GET key" looks like many other protocols.
	maybeRedis
	redisProtocol
	otherProtocol
)

// A respWatcher follows a connection's bytes, to tell whether they are Redis's
// protocol and which replies are errors, whichever client the script uses.
type respWatcher struct {
	protocol protocol
	// line[:length] is the start of the reply line that is arriving.
	line   [24]byte
	length uint8
	// skip is how much is still to come of a bulk string, which is only data.
	skip int64
}

// SpeaksRedis reports whether the socket's connection carries Redis's protocol.
// That is known once the first command is sent or, for an inline command, answered.
// It stays with the connection in a pool, and is false once the socket is closed.
func (s *Socket) SpeaksRedis() bool {
	return s.conn != nil && s.conn.watcher.protocol == redisProtocol
}

// sending notes bytes that are about to be sent.
func (s *Socket) sending(c Caller, data []byte) {
	if s.conn == nil {
		return
	}
	s.conn.watcher.sent(data)
	s.observed.sent(s.conn, data)
	if s.SpeaksRedis() {
		c.Redis().Sent()
	}
}

// received adds the bytes of the last read to the buffer, and notes Redis's errors.
func (s *Socket) received(c Caller) {
	r := &s.in
	had := len(r.buf)
	r.buf = r.buf[:had+r.n]
	if s.conn != nil {
		s.conn.watcher.replied(r.buf[had:], c.Redis())
		if r.n > 0 {
			s.observed.received(s.conn)
		}
	}
}

func (w *respWatcher) sent(data []byte) {
	if w.protocol != nothingSent || len(data) == 0 {
		return
	}
	w.protocol = maybeRedis
	if data[0] != '*' {
		return
	}
	count, rest, ended := bytes.Cut(data[1:], []byte("\r\n"))
	if ended && isInteger(count) && (len(rest) == 0 || rest[0] == '$') {
		w.protocol = redisProtocol
	}
}

// replied follows the next bytes from the server, and notes the errors that end
// in them. Those inside an array, as from EXEC, count too.
func (w *respWatcher) replied(data []byte, tally *resp.Tally) {
	const replyTypes = "+-:$*_,#!=(%~>|" // of RESP2, then RESP3
	for len(data) > 0 && w.protocol != otherProtocol {
		if w.skip > 0 {
			n := min(w.skip, int64(len(data)))
			w.skip, data = w.skip-n, data[n:]
			continue
		}
		// Redis never speaks first, as POP3 does with the same "+OK".
		if w.protocol == nothingSent || w.length == 0 && strings.IndexByte(replyTypes, data[0]) < 0 {
			w.protocol = otherProtocol
			break
		}
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			w.length += uint8(copy(w.line[w.length:], data))
			break
		}
		line := w.line[:int(w.length)+copy(w.line[w.length:], data[:end])]
		w.length, data = 0, data[end+1:]
		w.endLine(line[0], bytes.TrimSuffix(line[1:], []byte("\r")), tally)
	}
}

func (w *respWatcher) endLine(kind byte, text []byte, tally *resp.Tally) {
	if w.protocol == maybeRedis {
		if !opensRedisReply(kind, text) {
			w.protocol = otherProtocol
			return
		}
		w.protocol = redisProtocol
	}
	switch kind {
	case '$', '=', '!':
		if size, err := strconv.Atoi(string(text)); err == nil && size >= 0 {
			w.skip = int64(size) + int64(len("\r\n"))
		}
		if kind == '!' {
			tally.Failed("") // Its text follows as data.
		}
	case '-':
		tally.Failed(string(text))
	}
}

// opensRedisReply reports whether a line is what Redis answers a first command with.
func opensRedisReply(kind byte, text []byte) bool {
	switch kind {
	case '+', '-':
		word, _, _ := bytes.Cut(text, []byte(" "))
		return len(word) > 1 && !bytes.ContainsFunc(word, func(r rune) bool { return r < 'A' || r > 'Z' })
	case ':', '$', '*', '%':
		return isInteger(text)
	}
	return false
}

func isInteger(text []byte) bool {
	_, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil
}
