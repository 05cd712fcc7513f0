package luatls

import (
	"encoding/binary"
	"errors"
	"slices"
)

// The extensions whose content crypto/tls keeps.
const (
	extensionServerName = 0
	extensionGroups     = 10
	extensionPoints     = 11
	extensionSignatures = 13
	extensionALPN       = 16
	extensionVersions   = 43
)

func prefixed8(data []byte) []byte { return append([]byte{byte(len(data))}, data...) }

func prefixed16(data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...)
}

func packed[T ~uint16](values []T) (data []byte) {
	for _, value := range values {
		data = binary.BigEndian.AppendUint16(data, uint16(value))
	}
	return data
}

// Extension rebuilds the content of an extension of the ClientHello. It is nil if the client sent none.
func (n *Negotiation) Extension(kind int) ([]byte, error) {
	hello := n.Hello
	if !slices.ContainsFunc(hello.Extensions, func(sent uint16) bool { return int(sent) == kind }) {
		return nil, nil
	}
	switch kind {
	case extensionServerName:
		return prefixed16(append([]byte{0}, prefixed16([]byte(hello.ServerName))...)), nil
	case extensionGroups:
		return prefixed16(packed(hello.SupportedCurves)), nil
	case extensionPoints:
		return prefixed8(hello.SupportedPoints), nil
	case extensionSignatures:
		return prefixed16(packed(hello.SignatureSchemes)), nil
	case extensionVersions:
		return prefixed8(packed(hello.SupportedVersions)), nil
	case extensionALPN:
		var list []byte
		for _, protocol := range hello.SupportedProtos {
			list = append(list, prefixed8([]byte(protocol))...)
		}
		return prefixed16(list), nil
	}
	return nil, errors.New("the content of this extension is not kept")
}

// ListedVersions returns those of the supported_versions extension, or nil without it.
func (n *Negotiation) ListedVersions() []uint16 {
	if !slices.Contains(n.Hello.Extensions, extensionVersions) {
		return nil
	}
	return WithoutGrease(n.Hello.SupportedVersions)
}

// WithoutGrease drops the meaningless values that clients mix in (RFC 8701).
func WithoutGrease(values []uint16) []uint16 {
	return slices.DeleteFunc(slices.Clone(values), func(v uint16) bool { return v&0x0f0f == 0x0a0a && v>>8 == v&0xff })
}
