// Package dnscodec is resty.dns.codec: DNS's wire format for the bundled
// resty.dns.resolver. It opens no sockets, and has no part in how the gateway
// itself resolves names.
package dnscodec

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/miekg/dns"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const headerSize = 12

var errorTexts = map[int]string{1: "format error", 2: "server failure", 3: "name error", 4: "not implemented", 5: "refused"}

// Open returns the module.
func Open(L *lua.LState) lua.LValue {
	module := lval.NewTable(0, 4)
	lval.SetString(module, "encode", L.NewFunction(encode))
	lval.SetString(module, "decode", L.NewFunction(decode))
	lval.SetString(module, "expand_ipv6", L.NewFunction(expandIPv6))
	lval.SetString(module, "reverse_name", L.NewFunction(reverseName))
	return module
}

func result(L *lua.LState, text string) int {
	L.Push(lua.LString(text))
	return 1
}

// encode(name, qtype, recurse, id) returns a query, with a random id if none is given.
func encode(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	query := new(dns.Msg).SetQuestion(dns.Fqdn(strings.ReplaceAll(name, `\`, `\\`)), uint16(lval.CheckInt(L, 2)))
	query.RecursionDesired, query.Id = lval.Truthy(L.Get(3)), uint16(lval.OptInt(L, 4, int(query.Id)))
	wire, err := query.Pack()
	if err != nil || strings.HasPrefix(name, ".") {
		return lval.Fail(L, "bad name")
	}
	return result(L, string(wire))
}

// decode(reply, query, opts) returns the records of a reply, or nil and an error.
func decode(L *lua.LState) int {
	wire, query := []byte(lval.CheckString(L, 1)), lval.CheckString(L, 2)
	option := func(name string) lua.LValue {
		if opts := lval.OptTable(L, 3); opts != nil {
			return lval.GetString(opts, name)
		}
		return lua.LNil
	}
	if len(wire) < headerSize {
		return lval.Fail(L, "truncated")
	}
	count := func(i int) int { return int(binary.BigEndian.Uint16(wire[4+2*i:])) }
	var reply dns.Msg
	err := reply.Unpack(wire)
	switch {
	case !strings.HasPrefix(query, string(wire[:2])):
		return lval.Fail(L, "id mismatch")
	case !reply.Response:
		return lval.Fail(L, "bad QR flag in the DNS response")
	case reply.Truncated:
		return lval.Fail(L, "truncated")
	case count(0) != 1:
		return lval.Fail(L, fmt.Sprintf("bad number of questions in DNS response: %d", count(0)))
	case len(reply.Question) == 0 || err == nil && len(reply.Answer) < count(1):
		return lval.Fail(L, "truncated")
	case reply.Question[0].Qclass != dns.ClassINET:
		return lval.Fail(L, fmt.Sprintf("unknown query class %d in DNS response", reply.Question[0].Qclass))
	case err != nil:
		return lval.Fail(L, fmt.Sprintf("bad record: %v", err))
	}

	records := lval.NewTable(len(reply.Answer), 0)
	if code := reply.Rcode & 0xf; code != 0 {
		text, known := errorTexts[code]
		if !known {
			text = "unknown"
		}
		lval.SetString(records, "errcode", lval.Int(code))
		lval.SetString(records, "errstr", lua.LString(text))
	}
	wanted := []bool{
		true,
		lval.Truthy(option("authority_section")) || option("qtype") == lua.LNumber(dns.TypeSOA),
		lval.Truthy(option("additional_section")),
	}
	for i, section := range [][]dns.RR{reply.Answer, reply.Ns, reply.Extra} {
		for _, record := range section {
			if wanted[i] {
				lval.Append(records, describe(record, i+1))
			}
		}
	}
	L.Push(records)
	return 1
}

// groups writes all eight groups of an IPv6 address, without leading zeros.
func groups(ip []byte) string {
	parts := make([]string, len(ip)/2)
	for i := range parts {
		parts[i] = strconv.FormatUint(uint64(binary.BigEndian.Uint16(ip[2*i:])), 16)
	}
	return strings.Join(parts, ":")
}

func expandIPv6(L *lua.LState) int {
	text := lval.CheckString(L, 1)
	if addr, err := netip.ParseAddr(text); err == nil && strings.Contains(text, "::") {
		text = groups(addr.AsSlice())
	}
	return result(L, text)
}

func reverseName(L *lua.LState) int {
	text := lval.CheckString(L, 1)
	if name, err := dns.ReverseAddr(text); err == nil {
		text = strings.TrimSuffix(name, ".")
	}
	return result(L, text)
}

// unescape undoes the zone-file escapes that miekg/dns puts in names and texts.
func unescape(s string) lua.LValue {
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' && i+1 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:min(i+4, len(s))], 10, 8); err == nil {
				c, i = byte(n), i+3
			} else {
				c, i = s[i+1], i+1
			}
		}
		out = append(out, c)
	}
	return lua.LString(out)
}

func texts(parts []string) lua.LValue {
	if len(parts) <= 1 {
		return unescape(strings.Join(parts, ""))
	}
	list := lval.NewTable(len(parts), 0)
	for _, part := range parts {
		lval.Append(list, unescape(part))
	}
	return list
}

func describe(record dns.RR, section int) *lua.LTable {
	t := lval.NewTable(0, 8)
	name := func(key, fqdn string) { lval.SetString(t, key, unescape(strings.TrimSuffix(fqdn, "."))) }
	number := func(key string, n uint32) { lval.SetString(t, key, lval.Number(float64(n))) }
	header := record.Header()
	number("section", uint32(section))
	name("name", header.Name)
	number("type", uint32(header.Rrtype))
	number("class", uint32(header.Class))
	number("ttl", header.Ttl)
	switch r := record.(type) {
	case *dns.A:
		lval.SetString(t, "address", lua.LString(r.A.String()))
	case *dns.AAAA:
		lval.SetString(t, "address", lua.LString(groups(r.AAAA)))
	case *dns.CNAME:
		name("cname", r.Target)
	case *dns.NS:
		name("nsdname", r.Ns)
	case *dns.PTR:
		name("ptrdname", r.Ptr)
	case *dns.MX:
		number("preference", uint32(r.Preference))
		name("exchange", r.Mx)
	case *dns.SRV:
		number("priority", uint32(r.Priority))
		number("weight", uint32(r.Weight))
		number("port", uint32(r.Port))
		name("target", r.Target)
	case *dns.TXT:
		lval.SetString(t, "txt", texts(r.Txt))
	case *dns.SPF:
		lval.SetString(t, "spf", texts(r.Txt))
	case *dns.SOA:
		name("mname", r.Ns)
		name("rname", r.Mbox)
		number("serial", r.Serial)
		number("refresh", r.Refresh)
		number("retry", r.Retry)
		number("expire", r.Expire)
		number("minimum", r.Minttl)
	default:
		var raw dns.RFC3597
		if raw.ToRFC3597(record) == nil {
			data, _ := hex.DecodeString(raw.Rdata) // it has just been encoded
			lval.SetString(t, "rdata", lua.LString(data))
		}
	}
	return t
}
