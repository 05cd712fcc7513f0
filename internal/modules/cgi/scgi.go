package cgi

import (
	"bytes"
	"strconv"

	"gateway/internal/config"
)

var scgi = dialect{
	traits: newTraits("scgi", "", "Status"), key: newKey(),
	appendParam: appendSCGIParam, appendHead: appendSCGIHead,
}

// SCGI returns ngx_http_scgi_module.
func SCGI() *config.Module { return scgi.module() }

// appendSCGIParam escapes a NUL, which would let a value write variables of its own.
func appendSCGIParam(params, name, value []byte) []byte {
	if bytes.IndexByte(value, 0) >= 0 {
		value = bytes.ReplaceAll(value, []byte{0}, []byte("%00"))
	}
	return append(append(append(append(params, name...), 0), value...), 0)
}

// appendSCGIHead makes the netstring, which must start with the length of the body.
func appendSCGIHead(head, params []byte, x *exchange) ([]byte, error) {
	var length int64
	if c := x.call; c.Streaming {
		length = c.Request.ContentLength
	} else if c.Body != nil {
		length = c.Body.Size
	}
	x.scratch = append(strconv.AppendInt(append(x.scratch[:0], "CONTENT_LENGTH\x00"...), length, 10), 0)
	head = append(strconv.AppendInt(head, int64(len(x.scratch)+len(params)), 10), ':')
	return append(append(append(head, x.scratch...), params...), ','), nil
}
