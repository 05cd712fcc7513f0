package memcached

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/peers"
)

// valueEnd follows the bytes of a value.
const valueEnd = "\r\nEND\r\n"

// get is one "get" command and its answer. It implements upstream.Protocol.
type get struct {
	call     *upstream.Call
	settings *settings
	key      string // escaped

	// pending is what has been read and not yet parsed.
	pending []byte
	// left is what remains of the value, and trailer of what must follow it.
	left       int64
	trailer    string
	badTrailer bool
}

// Build implements upstream.Protocol.
func (x *get) Build() error {
	key, _ := x.settings.key.Get(x.call.Request)
	if key == "" {
		return errors.New(`the "$memcached_key" variable is not set`)
	}
	x.key = uri.Escape(key, uri.Memcached)
	return nil
}

// Send implements upstream.Protocol.
func (x *get) Send() (bodyFollows bool, err error) {
	x.pending, x.trailer = nil, valueEnd
	return false, x.call.Write([]byte("get " + x.key + "\r\n"))
}

// SendBody implements upstream.Protocol. A command has no body.
func (*get) SendBody([]byte, bool) error { return nil }

// StopSending implements upstream.Protocol.
func (*get) StopSending() {}

// Wait implements upstream.Protocol.
func (x *get) Wait() error { return x.call.Conn.WaitReadable() }

// Buffered implements upstream.Protocol. Each read takes in all that it can.
func (*get) Buffered() bool { return false }

// ReadHead implements upstream.Protocol.
func (x *get) ReadHead() (whole bool, err error) {
	for {
		x.pending = x.call.Room(x.pending)
		n, err := x.call.TryRead(x.pending[len(x.pending):cap(x.pending)])
		if n == 0 {
			return false, err
		}
		x.pending = x.pending[:len(x.pending)+n]
		line, rest, found := bytes.Cut(x.pending, []byte("\n"))
		if int64(len(line)) >= x.settings.HeadLimit {
			return false, upstream.ErrHeadTooBig
		}
		if found {
			x.pending = rest
			return true, x.takeLine(string(line))
		}
	}
}

func (x *get) takeLine(line string) error {
	r, reply := x.call.Request, &x.call.Reply
	if line == "END\r" {
		r.Logf(errlog.Info, `key: "%s" was not found by memcached`, x.key)
		reply.Status, reply.ContentLength, x.left, x.trailer = 404, 0, 0, ""
		return nil
	}
	flags, length, err := parseValueLine(line, x.key)
	if err != nil {
		return err
	}
	if flags&int64(x.settings.gzipFlag) != 0 {
		reply.Headers.Add("Content-Encoding", "gzip")
	}
	r.SetDefaultType()
	reply.Status, reply.ContentLength, x.left = 200, length, length
	return nil
}

// parseValueLine reads "VALUE key flags length", which has lost its line feed.
func parseValueLine(line, key string) (flags, length int64, err error) {
	line, ended := strings.CutSuffix(line, "\r")
	words := strings.SplitN(line, " ", 4)
	if !ended || len(words) != 4 || words[0] != "VALUE" {
		return 0, 0, upstream.ReplyError(`memcached sent invalid response: "` + peers.OneLine(line) + `"`)
	}
	flags, okFlags := nginxconf.ParseNumber(words[2])
	length, okLength := nginxconf.ParseNumber(words[3])
	var wrong string
	switch {
	case words[1] != key:
		wrong = "key"
	case !okFlags:
		wrong = "flags"
	case !okLength:
		wrong = "length"
	default:
		return flags, length, nil
	}
	return 0, 0, upstream.ReplyError("memcached sent invalid " + wrong + ` in response "` + peers.OneLine(line) + `" for key "` + key + `"`)
}

// ReadBody implements upstream.Protocol. The value stands even if its trailer is wrong, as in nginx.
func (x *get) ReadBody(buf []byte) ([]byte, error) {
	data := x.pending
	x.pending = nil
	if len(data) == 0 {
		n, err := x.call.TryRead(buf)
		if n == 0 {
			return nil, upstream.CutShort(err)
		}
		data = buf[:n]
	}
	n := min(int64(len(data)), x.left)
	x.left -= n
	rest, fits := strings.CutPrefix(x.trailer, string(data[n:]))
	x.trailer, x.badTrailer = rest, !fits
	if !fits || rest == "" {
		return data[:n], io.EOF
	}
	return data[:n], nil
}

// Reusable implements upstream.Protocol.
func (x *get) Reusable() bool { return x.trailer == "" && len(x.pending) == 0 }

// Pass implements upstream.Protocol.
func (x *get) Pass(field httphead.Field) error {
	x.call.Request.Out.Headers.Add(field.Name, field.Value)
	return nil
}

func (x *get) logFault(r *httpcore.Request) {
	if x.badTrailer {
		r.Logf(errlog.Error, "memcached sent invalid trailer")
	}
}
