// Package resp encodes commands and splits replies in version 2 of Redis's
// protocol. It works on byte slices, and knows nothing of sockets or Lua.
package resp

import (
	"bytes"
	"errors"
	"strconv"
)

// The kinds of item, by their first byte.
const (
	Status  = '+'
	Failure = '-'
	Integer = ':'
	Bulk    = '$'
	Array   = '*'
)

// maxLength is more than any length that Redis sends, and fits an int with room to add to it.
const maxLength = 1 << 30

// ErrBadNumber is a length or an integer that cannot be read.
var ErrBadNumber = errors.New("bad number in reply")

// An Item is one value of a reply or, for an array, its header.
type Item struct {
	Kind byte
	// Null marks a missing bulk string or array.
	Null bool
	// Int is an integer's value or an array's length.
	Int int64
	// Text is a part of the input: a status, a failure's message or a bulk string.
	Text []byte
}

// AppendCommand appends the header of a command with n words.
func AppendCommand(dst []byte, n int) []byte { return appendLength(dst, Array, n) }

// AppendWord appends one word of a command.
func AppendWord[T string | []byte](dst []byte, word T) []byte {
	return append(append(appendLength(dst, Bulk, len(word)), word...), '\r', '\n')
}

func appendLength(dst []byte, kind byte, n int) []byte {
	if n < 10 {
		return append(dst, kind, byte('0'+n), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

// Parse reads the item at the start of buf, and returns its size. If the size
// is more than len(buf), the item is incomplete and at least that long. After
// an error the size is that of the bad line.
func Parse(buf []byte) (item Item, size int, err error) {
	end := bytes.IndexByte(buf, '\n')
	if end < 0 {
		return item, len(buf) + 1, nil
	}
	line := bytes.TrimSuffix(buf[:end], []byte{'\r'})
	size = end + 1
	if len(line) == 0 {
		return item, size, errors.New(`unknown prefix: "nil"`)
	}
	item.Kind = line[0]
	switch item.Kind {
	case Status, Failure:
		item.Text = line[1:]
		return item, size, nil
	case Integer, Bulk, Array:
	default:
		// The text is lua-resty-redis's.
		return item, size, errors.New(`unknown prefix: "` + strconv.Itoa(int(line[0])) + `"`)
	}
	item.Int, err = strconv.ParseInt(string(line[1:]), 10, 64)
	switch {
	case err != nil || item.Kind != Integer && item.Int > maxLength:
		return item, size, ErrBadNumber
	case item.Kind != Integer && item.Int < 0:
		item.Null = true
	case item.Kind == Bulk:
		size += int(item.Int) + 2
		if size <= len(buf) {
			item.Text = buf[end+1 : size-2]
		}
	}
	return item, size, nil
}
