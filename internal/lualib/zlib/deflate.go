package zlib

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"

	windowed "github.com/klauspost/compress/flate"
)

// format is what surrounds the compressed data.
type format uint8

const (
	wrapped  format = iota // RFC 1950
	raw                    // nothing
	gzipped                // RFC 1952
	detected               // wrapped or gzipped, for inflating
)

const (
	gzipMagic     = 0x1f
	maxWindowBits = 15
)

// parseWindow takes zlib's windowBits apart. For inflating, bits may be 0.
func parseWindow(windowBits int) (f format, bits int, ok bool) {
	if windowBits < 0 {
		return raw, -windowBits, windowBits >= -maxWindowBits && windowBits <= -8
	}
	if windowBits >= 48 {
		return 0, 0, false
	}
	bits = windowBits % 16
	return [...]format{wrapped, gzipped, detected}[windowBits/16], bits, bits == 0 || bits >= 8
}

type flush int

// In the order of lua-zlib's names.
const (
	flushNone flush = iota
	flushSync
	flushFull
	flushFinish
)

// compressor is Go's own, which does better on short texts, or the one that takes a smaller window.
type compressor interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// deflater writes the header and trailer itself, since Go's wrappers have no full flush.
type deflater struct {
	format      format
	level, bits int

	writer   compressor
	output   bytes.Buffer
	checksum uint32
	length   uint32
}

func newDeflater(level, windowBits int) (*deflater, bool) {
	f, bits, ok := parseWindow(windowBits)
	return &deflater{format: f, level: level, bits: bits}, ok && f != detected && bits != 0 && level >= -1 && level <= 9
}

func (z *deflater) start() {
	switch z.format {
	case gzipped:
		z.output.Write([]byte{gzipMagic, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3})
	case wrapped:
		effort := [...]int{2, 0, 0, 1, 1, 1, 1, 2, 3, 3, 3}[z.level+1]
		header := (z.bits-8)<<12 | 8<<8 | effort<<6
		z.output.Write(binary.BigEndian.AppendUint16(nil, uint16(header+31-header%31)))
		z.checksum = 1
	}
	// The level and the window have been checked.
	if z.bits < maxWindowBits && z.level != flate.NoCompression {
		z.writer, _ = windowed.NewWriterWindow(&z.output, 1<<z.bits)
	} else {
		z.writer, _ = flate.NewWriter(&z.output, z.level)
	}
}

// write returns the output that is ready. Writing to a buffer cannot fail.
func (z *deflater) write(text string, mode flush) string {
	if z.writer == nil {
		z.start()
	}
	data := []byte(text)
	_, _ = z.writer.Write(data)
	z.length += uint32(len(data))
	switch z.format {
	case gzipped:
		z.checksum = crc32.Update(z.checksum, crc32.IEEETable, data)
	case wrapped:
		z.checksum = updateAdler(z.checksum, data)
	}
	switch mode {
	case flushSync:
		_ = z.writer.Flush()
	case flushFull:
		_ = z.writer.Flush()
		z.writer.Reset(&z.output)
	case flushFinish:
		_ = z.writer.Close()
		z.output.Write(z.trailer())
	}
	return string(z.output.Next(z.output.Len()))
}

func (z *deflater) trailer() []byte {
	switch z.format {
	case gzipped:
		return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, z.checksum), z.length)
	case wrapped:
		return binary.BigEndian.AppendUint32(nil, z.checksum)
	}
	return nil
}
