// Package h2fields decodes HTTP/2's header blocks, for clients and upstreams alike. It
// knows nothing of streams or of what a field means.
//
// x/net's framer can do so too, but applies HTTP/1's grammar, by which a control byte
// in a cookie costs the stream. The rules here are nginx's, and RFC 9113's (8.2.1).
package h2fields

import (
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	tableSize       = 4096
	frameSize       = 16384
	frameHeaderSize = 9
)

// Block is a HEADERS frame with the fields of all its parts.
type Block struct {
	http2.MetaHeadersFrame
	// Invalid is set if a field broke a rule. Like Truncated, it means that Fields is incomplete.
	Invalid bool
	// Size is that of the encoded fields.
	Size int
}

// Decoder holds one connection's compression state.
type Decoder struct {
	framer *http2.Framer
	hpack  *hpack.Decoder
	block  *Block
	room   int
}

// NewDecoder returns a decoder of the blocks that framer reads.
func NewDecoder(framer *http2.Framer) *Decoder {
	d := &Decoder{framer: framer}
	d.hpack = hpack.NewDecoder(tableSize, d.take)
	return d
}

// Decode reads the rest of the block that first begins. The fields may take limit bytes, with
// 32 added for each, and one name or value fieldLimit. An error ends the connection.
func (d *Decoder) Decode(first *http2.HeadersFrame, limit, fieldLimit int) (*Block, error) {
	block := &Block{MetaHeadersFrame: http2.MetaHeadersFrame{HeadersFrame: first}}
	d.block, d.room = block, limit
	defer func() { d.block = nil }()
	d.hpack.SetEmitEnabled(true)
	d.hpack.SetMaxStringLength(fieldLimit)
	// A block that is too large is read on, to keep the connection, but not without end.
	allowance := 2*limit + frameSize
	for fragment, ended := first.HeaderBlockFragment(), first.HeadersEnded(); ; {
		allowance -= frameHeaderSize + len(fragment)
		block.Size += len(fragment)
		if allowance < 0 {
			return nil, http2.ConnectionError(http2.ErrCodeProtocol)
		}
		if _, err := d.hpack.Write(fragment); err != nil || ended && d.hpack.Close() != nil {
			return nil, http2.ConnectionError(http2.ErrCodeCompression)
		}
		if ended {
			return block, nil
		}
		frame, err := d.framer.ReadFrame()
		if err != nil {
			return nil, err
		}
		next := frame.(*http2.ContinuationFrame) // the framer lets no other follow
		fragment, ended = next.HeaderBlockFragment(), next.HeadersEnded()
	}
}

func (d *Decoder) take(field hpack.HeaderField) {
	b := d.block
	d.room -= int(field.Size())
	switch {
	case d.room < 0:
		b.Truncated = true
	case !ValidValue(field.Value), !ValidName(field.Name) && !mayFollow(b.Fields, field.Name):
		b.Invalid = true
	default:
		b.Fields = append(b.Fields, field)
		return
	}
	d.hpack.SetEmitEnabled(false)
}

// mayFollow reports whether name is a pseudo-header in its place: once, before the other
// fields, and not a request's together with a response's.
func mayFollow(before []hpack.HeaderField, name string) bool {
	switch name {
	case ":status":
		return len(before) == 0
	case ":method", ":path", ":scheme", ":authority", ":protocol":
		return !slices.ContainsFunc(before, func(field hpack.HeaderField) bool {
			return !field.IsPseudo() || field.Name == name || field.Name == ":status"
		})
	}
	return false
}

// ValidName reports whether a field other than a pseudo-header may have that name.
func ValidName(name string) bool {
	for _, c := range []byte(name) {
		if c <= ' ' || c == 0x7f || c == ':' || 'A' <= c && c <= 'Z' {
			return false
		}
	}
	return name != ""
}

// ValidValue reports whether a field may have that value.
func ValidValue(value string) bool { return !strings.ContainsAny(value, "\x00\r\n") }
