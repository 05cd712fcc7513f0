// Package clienthello reads the first message of a TLS handshake, to route a connection that
// it does not decrypt. It takes what nginx's ssl_preread takes, where crypto/tls would refuse
// old or odd clients. It reads no sockets.
package clienthello

import (
	"crypto/tls"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/cryptobyte"
)

// Hello is what a client asked for.
type Hello struct {
	// Version is the highest that it offers, as in a record's header.
	Version    uint16
	ServerName string
	Protocols  []string
}

// The errors of Parse.
var (
	ErrIncomplete = errors.New("more bytes are needed")
	ErrNotTLS     = errors.New("not a ClientHello")
)

const (
	recordHeader, messageHeader    = 5, 4
	handshakeRecord, helloMessage  = 0x16, 1
	serverName, alpn, versionsList = 0, 16, 43
)

// Parse reads the hello at the start of data, which may span several records.
func Parse(data []byte) (Hello, error) {
	var message []byte
	for len(data) >= recordHeader {
		if data[0]&0x80 != 0 && data[2] == helloMessage && (data[3] == 0 || data[3] == 3) { // SSLv2's framing
			return Hello{Version: binary.BigEndian.Uint16(data[3:])}, nil
		}
		if data[0] != handshakeRecord || data[1] != 3 {
			return Hello{}, ErrNotTLS
		}
		end := recordHeader + int(binary.BigEndian.Uint16(data[3:]))
		if len(data) < end {
			break
		}
		message, data = append(message, data[recordHeader:end]...), data[end:]
		if len(message) < messageHeader {
			continue
		}
		if message[0] != helloMessage {
			return Hello{}, ErrNotTLS
		}
		var body cryptobyte.String
		if rest := cryptobyte.String(message[1:]); rest.ReadUint24LengthPrefixed(&body) {
			return parseBody(body)
		}
	}
	return Hello{}, ErrIncomplete
}

func parseBody(body cryptobyte.String) (h Hello, _ error) {
	const random, extensionsLength = 32, 2
	var skipped cryptobyte.String
	ok := body.ReadUint16(&h.Version) && body.Skip(random) && body.ReadUint8LengthPrefixed(&skipped) &&
		body.ReadUint16LengthPrefixed(&skipped) && body.ReadUint8LengthPrefixed(&skipped) &&
		(body.Empty() || body.Skip(extensionsLength))
	for ok && !body.Empty() {
		var kind uint16
		var content cryptobyte.String
		ok = body.ReadUint16(&kind) && body.ReadUint16LengthPrefixed(&content) && h.add(kind, content)
	}
	if !ok {
		return Hello{}, ErrNotTLS
	}
	return h, nil
}

// add takes in an extension. Of two of a kind, the first counts.
func (h *Hello) add(kind uint16, content cryptobyte.String) bool {
	var list, item cryptobyte.String
	switch {
	case kind == versionsList:
		h.Version = tls.VersionTLS13
	case kind == serverName && h.ServerName == "":
		var nameType uint8
		if !content.ReadUint16LengthPrefixed(&list) || !list.ReadUint8(&nameType) || nameType != 0 || !list.ReadUint16LengthPrefixed(&item) {
			return false
		}
		h.ServerName = string(item)
	case kind == alpn && h.Protocols == nil:
		if !content.ReadUint16LengthPrefixed(&list) {
			return false
		}
		for more := true; more; more = !list.Empty() {
			if !list.ReadUint8LengthPrefixed(&item) || item.Empty() {
				return false
			}
			h.Protocols = append(h.Protocols, string(item))
		}
	}
	return true
}
