package proxyheader

import (
	"encoding/binary"
	"strconv"
	"strings"
)

// TLVs are the fields that follow the addresses in version 2, as they were sent.
type TLVs string

const (
	typeSSL = 0x20
	// sslFixed is the size of the flags and the verdict, which come before the fields inside typeSSL.
	sslFixed = 5
)

var tlvTypes = map[string]byte{
	"alpn": 0x01, "authority": 0x02, "unique_id": 0x05, "ssl": typeSSL, "netns": 0x30,
	"ssl_version": 0x21, "ssl_cn": 0x22, "ssl_cipher": 0x23, "ssl_sig_alg": 0x24, "ssl_key_alg": 0x25,
}

// Get returns the field that $proxy_protocol_tlv_NAME names: "alpn", "0xe0", "ssl_cn", "ssl_0x22" and so on.
func (t TLVs) Get(name string) (string, bool) {
	kind, known := tlvTypes[name]
	name, inSSL := strings.CutPrefix(name, "ssl_")
	if inSSL {
		ssl, _ := t.find(typeSSL)
		if len(ssl) < sslFixed {
			return "", false
		}
		if name == "verify" {
			return strconv.FormatUint(uint64(binary.BigEndian.Uint32([]byte(ssl[1:sslFixed]))), 10), true
		}
		t = TLVs(ssl[sslFixed:])
	}
	if digits, isHex := strings.CutPrefix(name, "0x"); isHex {
		number, err := strconv.ParseUint(digits, 16, 8)
		kind, known = byte(number), err == nil
	}
	if !known {
		return "", false
	}
	return t.find(kind)
}

func (t TLVs) find(kind byte) (string, bool) {
	for len(t) >= 3 {
		end := 3 + int(t[1])<<8 + int(t[2])
		if end > len(t) {
			break
		}
		if t[0] == kind {
			return string(t[3:end]), true
		}
		t = t[end:]
	}
	return "", false
}
