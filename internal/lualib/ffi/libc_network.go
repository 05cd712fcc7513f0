package ffi

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"syscall"
)

func networkFunctions() map[string]cFunction {
	swap16 := cFunction{1, func(_ *vm, a []word) word { return word{bits: uint64(bits.ReverseBytes16(uint16(a[0].bits)))} }}
	swap32 := cFunction{1, func(_ *vm, a []word) word { return word{bits: uint64(bits.ReverseBytes32(uint32(a[0].bits)))} }}
	return map[string]cFunction{
		"htons": swap16, "ntohs": swap16, "htonl": swap32, "ntohl": swap32,
		"inet_pton": {3, parseAddress}, "inet_ntop": {4, formatAddress},
		"inet_aton": {2, func(v *vm, a []word) word {
			address, ok := parseLooseIPv4(v.text(a[0].pointer))
			if ok && !a[1].isNull() {
				binary.BigEndian.PutUint32(v.writable(a[1].pointer, 4), address)
			}
			return word{bits: bitOf(ok)}
		}},
		"inet_addr": {1, func(v *vm, a []word) word {
			if address, ok := parseLooseIPv4(v.text(a[0].pointer)); ok {
				return word{bits: uint64(bits.ReverseBytes32(address))}
			}
			return intResult(-1)
		}},
		"inet_ntoa": {1, func(_ *vm, a []word) word {
			address := [4]byte(binary.LittleEndian.AppendUint32(nil, uint32(a[0].bits)))
			return word{pointer: pointAt(netip.AddrFrom4(address).String())}
		}},
	}
}

// addressSizes gives the length of an address in each family.
var addressSizes = map[int]int{syscall.AF_INET: 4, syscall.AF_INET6: 16}

func parseAddress(v *vm, a []word) word {
	size := addressSizes[a[0].int()]
	if size == 0 {
		return v.failWith(syscall.EAFNOSUPPORT)
	}
	address, err := netip.ParseAddr(v.text(a[1].pointer))
	if err != nil || address.Zone() != "" || address.BitLen() != 8*size {
		return intResult(0)
	}
	copy(v.writable(a[2].pointer, size), address.AsSlice())
	return intResult(1)
}

func formatAddress(v *vm, a []word) word {
	address, known := netip.AddrFromSlice(v.readable(a[1].pointer, addressSizes[a[0].int()]))
	switch text := address.String(); {
	case !known:
		v.errno = int(syscall.EAFNOSUPPORT)
	case uint64(len(text)) >= a[3].bits:
		v.errno = int(syscall.ENOSPC)
	default:
		v.putText(a[2].pointer, text)
		return a[2]
	}
	return word{}
}

// parseLooseIPv4 reads as inet_aton does: one to four numbers in any of C's bases,
// of which the last fills the remaining bytes.
func parseLooseIPv4(text string) (address uint32, ok bool) {
	for room := 32; room > 0 && text != "" && text[0] >= '0' && text[0] <= '9'; room -= 8 {
		n, _, length, _ := scanInteger(text, 0)
		text = text[length:]
		switch {
		case text == "" || text[0] == ' ' || text[0] >= '\t' && text[0] <= '\r':
			return address | uint32(n), n < 1<<room
		case text[0] != '.' || n > 255:
			return 0, false
		}
		address, text = address|uint32(n)<<(room-8), text[1:]
	}
	return 0, false
}
