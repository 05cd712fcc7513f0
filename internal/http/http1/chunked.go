package http1

import (
	"errors"
	"math"
	"strconv"

	"gateway/internal/http/httphead"
)

// Errors of a ChunkDecoder. After one, the decoder returns nothing else.
var (
	ErrBadChunk       = errors.New("invalid chunked body")
	ErrTrailerTooLong = errors.New("too big trailers")
)

type chunkState uint8

const (
	beforeSize chunkState = iota
	inSize
	inExtension
	sizeCR
	inData
	afterData
	dataCR
	beforeTrailer
	inTrailer
	trailerCR
	lastCR
	finished
	broken
)

// ChunkDecoder decodes a chunked body that arrives in pieces of any size, in constant
// memory. The zero value is ready, and skips trailers.
type ChunkDecoder struct {
	// TrailerLimit, if positive, keeps up to that many bytes of trailers for Trailers.
	TrailerLimit int

	state   chunkState
	left    int64
	trailer []byte
}

// Done reports whether the whole body, with its trailers, has been decoded.
func (d *ChunkDecoder) Done() bool { return d.state == finished }

// Pending is how much of the current chunk's data is still to come, so that a size
// limit can refuse a chunk before it arrives.
func (d *ChunkDecoder) Pending() int64 {
	if d.state != inData {
		return 0
	}
	return d.left
}

// Next returns the next run of data in p, and what follows it. The data is empty only
// if p is used up or the body is Done; then rest belongs to the next message.
func (d *ChunkDecoder) Next(p []byte) (data, rest []byte, err error) {
	for len(p) > 0 && d.state < finished {
		if d.state == inData {
			n := min(d.left, int64(len(p)))
			d.left -= n
			if d.left == 0 {
				d.state = afterData
			}
			return p[:n], p[n:], nil
		}
		if d.state >= beforeTrailer && d.TrailerLimit > 0 {
			if len(d.trailer) >= d.TrailerLimit {
				return nil, p, ErrTrailerTooLong
			}
			d.trailer = append(d.trailer, p[0])
		}
		d.state, p = d.step(p[0]), p[1:]
	}
	if d.state == broken {
		return nil, p, ErrBadChunk
	}
	return nil, p, nil
}

// Decode decodes all it can of p in place, leaving the data in p[:n]. If the body is
// Done, rest is what followed it. The data before an error is good.
func (d *ChunkDecoder) Decode(p []byte) (n int, rest []byte, err error) {
	for rest = p; ; {
		var data []byte
		data, rest, err = d.Next(rest)
		if len(data) == 0 {
			return n, rest, err
		}
		n += copy(p[n:], data)
	}
}

// step returns the state after one byte of framing.
func (d *ChunkDecoder) step(c byte) chunkState {
	switch d.state {
	case beforeSize, inSize:
		return d.stepSize(c)
	case inExtension:
		return lineEnd(c, sizeCR, d.afterSize(), inExtension)
	case sizeCR:
		return lineEnd(c, broken, d.afterSize(), broken)
	case afterData:
		return lineEnd(c, dataCR, beforeSize, broken)
	case dataCR:
		return lineEnd(c, broken, beforeSize, broken)
	case beforeTrailer:
		return lineEnd(c, lastCR, finished, inTrailer)
	case inTrailer:
		return lineEnd(c, trailerCR, beforeTrailer, inTrailer)
	case trailerCR:
		return lineEnd(c, broken, beforeTrailer, broken)
	default:
		return lineEnd(c, broken, finished, broken)
	}
}

func (d *ChunkDecoder) stepSize(c byte) chunkState {
	digit := c - '0'
	if digit > 9 {
		digit = min(c|0x20-'a', 6) + 10
	}
	switch {
	case digit < 16 && d.left <= math.MaxInt64/16:
		d.left = d.left*16 + int64(digit)
		return inSize
	case d.state == beforeSize:
		return broken
	case c == ';' || c == ' ' || c == '\t':
		return inExtension
	}
	return lineEnd(c, sizeCR, d.afterSize(), broken)
}

func (d *ChunkDecoder) afterSize() chunkState {
	if d.left == 0 {
		return beforeTrailer
	}
	return inData
}

func lineEnd(c byte, onCR, onLF, otherwise chunkState) chunkState {
	switch c {
	case '\r':
		return onCR
	case '\n':
		return onLF
	}
	return otherwise
}

// Trailers appends the trailers of a body that is Done to dst.
func (d *ChunkDecoder) Trailers(dst *httphead.Fields) error {
	if len(d.trailer) <= len(CRLF) {
		return nil
	}
	if _, kind := ParseFields(dst, string(d.trailer)); kind != End {
		return ErrBadChunk
	}
	return nil
}

// CRLF ends a line, and the data of a chunk.
const CRLF = "\r\n"

// AppendChunkSize appends the line before a chunk's data. CRLF must follow the data.
func AppendChunkSize(dst []byte, size int) []byte {
	return append(strconv.AppendUint(dst, uint64(size), 16), CRLF...)
}

// AppendLastChunk appends the end of a chunked body.
func AppendLastChunk(dst []byte, trailers httphead.Fields) []byte {
	dst = append(dst, "0"+CRLF...)
	for _, field := range trailers {
		dst = AppendField(dst, field.Name, field.Value)
	}
	return append(dst, CRLF...)
}
