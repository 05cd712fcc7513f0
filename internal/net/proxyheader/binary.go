package proxyheader

import (
	"crypto/tls"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
)

// Client is what a header of version 2 tells a peer.
type Client struct {
	Source, Destination netip.AddrPort
	Datagram            bool
	// TLS is nil if the client speaks plain text.
	TLS *TLS
}

// TLS is a client's handshake. Version and Cipher are OpenSSL's names.
type TLS struct {
	State           *tls.ConnectionState
	Version, Cipher string
	// Verified is set if the client has a certificate that passed.
	Verified bool
}

// Binary returns the header of version 2. Without both addresses it names no client.
func (c Client) Binary() []byte {
	const version, proxyCommand, inet4, inet6, overTCP, overUDP, checksum = 0x20, 1, 0x10, 0x20, 1, 2, 0x03
	header := append([]byte(binarySignature), version, 0, 0, 0)
	if c.Source.IsValid() && c.Destination.IsValid() {
		from, to, kind := c.Source.Addr(), c.Destination.Addr(), byte(inet4)
		if from.Is6() || to.Is6() {
			from, to, kind = netip.AddrFrom16(from.As16()), netip.AddrFrom16(to.As16()), inet6
		}
		header[12], header[13] = version|proxyCommand, kind|overTCP
		if c.Datagram {
			header[13] = kind | overUDP
		}
		header = append(append(header, from.AsSlice()...), to.AsSlice()...)
		header = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(header, c.Source.Port()), c.Destination.Port())
	}
	if c.TLS != nil {
		header = c.TLS.appendFields(header)
	}
	header = appendField(header, checksum, "\x00\x00\x00\x00")
	binary.BigEndian.PutUint16(header[14:], uint16(len(header)-16))
	binary.BigEndian.PutUint32(header[len(header)-4:], crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
	return header
}

func (t *TLS) appendFields(header []byte) []byte {
	const alpn, authority, ssl, sslVersion, sslCommonName, sslCipher = 0x01, 0x02, 0x20, 0x21, 0x22, 0x23
	const overTLS, certificateInConnection, certificateInSession = 1, 2, 4
	inner := appendField([]byte{overTLS, 0, 0, 0, 1}, sslVersion, t.Version) // flags, then a verdict of "not verified"
	if chain := t.State.PeerCertificates; len(chain) > 0 {
		inner[0] |= certificateInSession
		if !t.State.DidResume {
			inner[0] |= certificateInConnection
		}
		if t.Verified {
			inner[4] = 0
		}
		inner = appendField(inner, sslCommonName, chain[0].Subject.CommonName)
	}
	inner = appendField(inner, sslCipher, t.Cipher)
	header = appendField(appendField(header, authority, t.State.ServerName), alpn, t.State.NegotiatedProtocol)
	return appendField(header, ssl, string(inner))
}

// longestField keeps a header within its 16-bit length, whatever names a client has chosen.
const longestField = 16 << 10

// appendField leaves out a value that is empty or too long. A shortened name could be another's.
func appendField(dst []byte, kind byte, value string) []byte {
	if value == "" || len(value) > longestField {
		return dst
	}
	return append(binary.BigEndian.AppendUint16(append(dst, kind), uint16(len(value))), value...)
}
