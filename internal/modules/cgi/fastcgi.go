package cgi

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
	"gateway/internal/regex"
	"gateway/internal/sys/errlog"
)

var fastcgi = dialect{
	traits: newTraits("fastcgi", "", "Status"), key: newKey(),
	appendParam: appendFastCGIParam, appendHead: appendFastCGIHead, records: true,
}

// FastCGI returns ngx_http_fastcgi_module.
func FastCGI() *config.Module {
	const in = conf.AnyHTTP
	key := fastcgi.key
	m := fastcgi.module(
		key.Text("fastcgi_index", in, "", func(s *settings) *string { return &s.index }),
		key.Flag("fastcgi_keep_conn", in, "off", func(s *settings) *bool { return &s.keepConn }),
		config.Directive{Name: "fastcgi_split_path_info", In: in, Args: conf.Takes(1), Repeat: true, Set: setSplit},
		config.Directive{Name: "fastcgi_catch_stderr", In: in, Args: conf.Takes(1), Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
			s := key.Of(l.Scope)
			s.catchStderr = upstream.Extend(l, n, s.catchStderr, n.Args[0])
			return nil
		}},
		config.NoEffect("fastcgi_send_lowat", in, conf.Takes(1)),
	)
	m.Variables = config.Variables[*httpcore.Request]{
		{Name: "fastcgi_script_name", Get: func(r *httpcore.Request) (string, bool) {
			script, _, ok := splitPath(r)
			if strings.HasSuffix(script, "/") {
				script += key.Of(r.Block()).index
			}
			return script, ok
		}},
		{Name: "fastcgi_path_info", Get: func(r *httpcore.Request) (string, bool) {
			_, info, ok := splitPath(r)
			return info, ok
		}},
	}
	return m
}

func setSplit(l *config.Loader, n *conf.Node) error {
	pattern, err := regex.Compile(n.Args[0], 0)
	if err != nil {
		return err
	}
	if pattern.Groups() != 2 {
		return n.Errorf(`pattern "%s" must have 2 captures`, n.Args[0])
	}
	fastcgi.key.Of(l.Scope).split = pattern
	return nil
}

// splitPath applies fastcgi_split_path_info to the URI.
func splitPath(r *httpcore.Request) (script, info string, ok bool) {
	pattern := fastcgi.key.Of(r.Block()).split
	if pattern == nil {
		return r.URI, "", true
	}
	var space [6]int
	at, err := pattern.Find(r.URI, 0, space[:])
	if err != nil {
		r.Logf(errlog.Alert, `%v on "%s" using "%s"`, err, r.URI, pattern)
		return "", "", false
	}
	if at == nil {
		return r.URI, "", true
	}
	group := func(n int) string { return r.URI[max(at[2*n], 0):max(at[2*n+1], 0)] }
	return group(1), group(2), true
}

func appendFastCGIParam(params, name, value []byte) []byte {
	for _, length := range [...]int{len(name), len(value)} {
		if length < 0x80 {
			params = append(params, byte(length))
		} else {
			params = binary.BigEndian.AppendUint32(params, uint32(length)|1<<31)
		}
	}
	return append(append(params, name...), value...)
}

// appendFastCGIHead puts the variables in one record, since php-fpm cannot join one that is split.
func appendFastCGIHead(head, params []byte, x *exchange) ([]byte, error) {
	if len(params) > maxRecord {
		return head, fmt.Errorf("fastcgi request record is too big: %d", len(params))
	}
	const responder = 1
	var flags byte
	if x.settings.keepConn {
		flags = 1
	}
	head = append(appendRecordHeader(head, typeBegin, 8), 0, responder, flags, 0, 0, 0, 0, 0)
	if len(params) > 0 {
		head = append(appendRecordHeader(head, typeParams, len(params)), params...)
		head = append(head, make([]byte, padding(len(params)))...)
	}
	return appendRecordHeader(head, typeParams, 0), nil
}

// stdinEnd is the most padding that a record needs, and then the record that ends the body.
var stdinEnd = appendRecordHeader(make([]byte, 7), typeStdin, 0)

// stdinRecord is the most of a body that one record holds, as in nginx.
const stdinRecord = 32 << 10

// sendStdin writes head, which may be nil, and then p as records.
func (x *exchange) sendStdin(head, p []byte, last bool) error {
	for {
		part := p[:min(len(p), stdinRecord)]
		p = p[len(part):]
		var header []byte
		if len(part) > 0 {
			header = appendRecordHeader(x.recordSpace[:0], typeStdin, len(part))
		}
		tail := stdinEnd[7-padding(len(part)):]
		if !last || len(p) > 0 {
			tail = tail[:len(tail)-recordHeader]
		}
		if err := x.call.Write(head, header, part, tail); err != nil || len(p) == 0 {
			return err
		}
		head = nil
	}
}

const errStdoutClosed = upstream.ReplyError("upstream prematurely closed FastCGI stdout")

func (x *exchange) readStdout(p []byte) (int, error) {
	for {
		switch {
		case x.records.err != nil:
			return 0, x.records.err
		case x.records.ended:
			return 0, io.EOF
		}
		n, err := x.call.TryRead(p)
		if n == 0 {
			return 0, err
		}
		n = x.records.decode(p[:n], x.takeStderr)
		if n > 0 && (x.hasHead || x.records.err != errCaught) {
			return n, nil
		}
	}
}

const errCaught = upstream.ReplyError("upstream sent in stderr what fastcgi_catch_stderr names")

// heldStderr is the most of stderr that is kept until it can be logged.
const heldStderr = 16 << 10

func (x *exchange) takeStderr(text []byte) error {
	if x.call.Spooling() {
		x.stderr = append(x.stderr, text[:min(len(text), heldStderr-len(x.stderr))]...)
		return nil
	}
	x.logStderr(text)
	for _, pattern := range x.settings.catchStderr {
		if !x.hasHead && bytes.Contains(text, []byte(pattern)) {
			return errCaught
		}
	}
	return nil
}

func (x *exchange) logStderr(text []byte) {
	if len(text) > 0 {
		x.call.Request.Logf(errlog.Error, `FastCGI sent in stderr: "%s"`, bytes.TrimRight(text, "\r\n. "))
	}
}
