package cgi

import (
	"encoding/binary"
	"fmt"

	"gateway/internal/modules/upstream"
)

// The types of FastCGI record that a web server meets.
const (
	typeBegin  = 1
	typeEnd    = 3
	typeParams = 4
	typeStdin  = 5
	typeStdout = 6
	typeStderr = 7
)

const (
	recordHeader = 8
	maxRecord    = 1<<16 - 1
)

// padding is what brings a record's content to a multiple of eight bytes.
func padding(length int) int { return -length & 7 }

// appendRecordHeader starts a record of request 1, the only one that a connection has at a time.
func appendRecordHeader(dst []byte, kind byte, length int) []byte {
	return append(dst, 1, kind, 0, 1, byte(length>>8), byte(length), byte(padding(length)), 0)
}

// recordReader takes apart a stream of records that arrives in pieces of any size.
type recordReader struct {
	header       [recordHeader]byte
	have         int // of the header
	content, pad int // left of the record in hand

	// closed is set when stdout has ended, and ended when the request has.
	closed, ended bool
	// trailing is set by bytes behind the end of the request.
	trailing bool
	err      error
}

// decode leaves what p holds of stdout at its start, and returns the length of that. It
// gives stderr each piece of that stream, and stops for good at an error.
func (d *recordReader) decode(p []byte, stderr func([]byte) error) (n int) {
	rest := p
	for len(rest) > 0 && !d.ended && d.err == nil {
		var used int
		switch {
		case d.have < recordHeader:
			used = copy(d.header[d.have:], rest)
			d.have += used
			if d.have == recordHeader {
				d.err = d.begin()
			}
		case d.content > 0:
			used = min(d.content, len(rest))
			d.content -= used
			if d.header[1] == typeStderr {
				d.err = stderr(rest[:used])
			} else if d.header[1] == typeStdout && !d.closed {
				n += copy(p[n:], rest[:used])
			}
		default:
			used = min(d.pad, len(rest))
			d.pad -= used
		}
		rest = rest[used:]
		if d.err == nil && d.have == recordHeader && d.content+d.pad == 0 {
			d.have, d.ended = 0, d.header[1] == typeEnd
		}
	}
	d.trailing = d.trailing || len(rest) > 0
	return n
}

func (d *recordReader) begin() error {
	fault := func(what string, value byte) error {
		return upstream.ReplyError(fmt.Sprintf("upstream sent %s: %d", what, value))
	}
	h := &d.header
	switch kind := h[1]; {
	case h[0] != 1:
		return fault("unsupported FastCGI protocol version", h[0])
	case kind != typeStdout && kind != typeStderr && kind != typeEnd:
		return fault("invalid FastCGI record type", kind)
	case h[2] != 0:
		return fault("unexpected FastCGI request id high byte", h[2])
	case h[3] != 1:
		return fault("unexpected FastCGI request id low byte", h[3])
	}
	d.content, d.pad = int(binary.BigEndian.Uint16(h[4:])), int(h[6])
	d.closed = d.closed || h[1] == typeEnd || h[1] == typeStdout && d.content == 0
	return nil
}
