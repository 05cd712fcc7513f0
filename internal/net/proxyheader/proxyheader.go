// Package proxyheader parses the header of the PROXY protocol, versions 1 and 2,
// as nginx does: it passes over what it has no use for, where libraries refuse it
// or take addresses from it. It reads no sockets.
package proxyheader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Header is a parsed header. Its addresses are not valid if it names no client.
type Header struct {
	Source, Destination netip.AddrPort
	TLVs                TLVs
	// Length is how many bytes it took.
	Length int
}

// ErrIncomplete means that more bytes are needed.
var ErrIncomplete = errors.New("incomplete header")

const (
	textSignature   = "PROXY "
	binarySignature = "\r\n\r\n\x00\r\nQUIT\n"
	maxLine         = 107
)

// Parse reads the header at the start of data.
func Parse(data []byte) (Header, error) {
	switch start := string(data[:min(len(data), len(binarySignature))]); {
	case start == binarySignature:
		return parseBinary(data)
	case strings.HasPrefix(start, textSignature):
		return parseText(data[:min(len(data), maxLine)])
	case strings.HasPrefix(binarySignature, start), strings.HasPrefix(textSignature, start):
		return Header{}, ErrIncomplete
	}
	return Header{}, broken(data)
}

func broken(data []byte) error {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
		data = data[:end]
	}
	return fmt.Errorf("broken header: %q", data[:min(len(data), maxLine)])
}

func parseText(data []byte) (Header, error) {
	line, _, complete := strings.Cut(string(data), "\n")
	if !complete && len(data) < maxLine {
		return Header{}, ErrIncomplete
	}
	h := Header{Length: len(line) + 1}
	line, hasCR := strings.CutSuffix(line, "\r")
	words := strings.Split(line, " ")
	switch {
	case !complete || !hasCR:
	case strings.HasPrefix(words[1], "UNKNOWN"):
		return h, nil
	case len(words) == 6 && (words[1] == "TCP4" || words[1] == "TCP6"): // either may have addresses of both families
		h.Source, h.Destination = textAddress(words[2], words[4]), textAddress(words[3], words[5])
		if h.Source.IsValid() && h.Destination.IsValid() {
			return h, nil
		}
	}
	return Header{}, broken(data)
}

func textAddress(host, port string) netip.AddrPort {
	addr, badHost := netip.ParseAddr(host)
	number, badPort := strconv.ParseUint(port, 10, 16)
	if badHost != nil || badPort != nil || addr.Zone() != "" {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(number))
}

func parseBinary(data []byte) (Header, error) {
	const fixed, proxyCommand, overTCP4, overTCP6 = 16, 1, 0x11, 0x21
	if len(data) < fixed {
		return Header{}, ErrIncomplete
	}
	version, command, kind := data[12]>>4, data[12]&0xf, data[13]
	h := Header{Length: fixed + int(binary.BigEndian.Uint16(data[14:]))}
	switch {
	case version != 2:
		return Header{}, fmt.Errorf("unknown PROXY protocol version: %d", version)
	case len(data) < h.Length:
		return Header{}, ErrIncomplete
	case command != proxyCommand || kind != overTCP4 && kind != overTCP6:
		return h, nil
	}
	body, size := data[fixed:h.Length], 4
	if kind == overTCP6 {
		size = 16
	}
	if len(body) < 2*size+4 {
		return Header{}, errors.New("broken header: too short for its addresses")
	}
	address := func(i int) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(body[i*size:][:size])
		return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(body[2*size+2*i:]))
	}
	h.Source, h.Destination, h.TLVs = address(0), address(1), TLVs(body[2*size+4:])
	return h, nil
}

// MaxLength is the most that a header can take.
const MaxLength = 16 + 65535

// Append appends the header of version 1. Without both addresses it names no client.
func Append(dst []byte, source, destination netip.AddrPort) []byte {
	if !source.IsValid() || !destination.IsValid() {
		return append(dst, "PROXY UNKNOWN\r\n"...)
	}
	from, to, family := source.Addr().WithZone(""), destination.Addr().WithZone(""), "TCP4"
	if from.Is6() || to.Is6() { // realip may have mixed the families, which the format does not allow
		from, to, family = netip.AddrFrom16(from.As16()), netip.AddrFrom16(to.As16()), "TCP6"
	}
	return fmt.Appendf(dst, "PROXY %s %s %s %d %d\r\n", family, from, to, source.Port(), destination.Port())
}
