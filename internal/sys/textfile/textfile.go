// Package textfile turns the bytes of a file that a user saved into text. It reads no files.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and converts UTF-16 that has one to UTF-8.
// Other bytes stay as they are, whatever their encoding.
func Decode[T string | []byte](data T) string {
	// The decoders replace what is invalid, and so never fail.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text
}
