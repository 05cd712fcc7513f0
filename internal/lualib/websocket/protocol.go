// Package websocket is resty.websocket.protocol: RFC 6455 frames over any Lua
// object with receive and send methods. The handshakes are in lua/resty/websocket.
package websocket

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const (
	finBit, reservedBits, opcodeBits = 0x80, 0x70, 0x0f
	maskBit, lengthBits              = 0x80, 0x7f
	controlBit, opClose              = 0x8, 0x8
	// Lengths up to maxShort are in the second byte; the two values above it
	// announce a length of 16 or 64 bits.
	maxShort, length16, length64 = 125, 126, 127
)

var frameTypes = [16]lua.LValue{
	0x0: lua.LString("continuation"), 0x1: lua.LString("text"), 0x2: lua.LString("binary"),
	0x8: lua.LString("close"), 0x9: lua.LString("ping"), 0xa: lua.LString("pong"),
}

// Open returns the module.
func Open(L *lua.LState) lua.LValue {
	module := lval.NewTable(0, 6)
	lval.SetString(module, "_VERSION", lua.LString("0.13"))
	lval.SetString(module, "recv_frame", L.NewFunction(recvFrame))
	lval.SetString(module, "send_frame", L.NewFunction(sendFrame))
	lval.SetString(module, "build_frame", L.NewFunction(buildFrame))
	lval.SetString(module, "new_key", L.NewFunction(newKey))
	lval.SetString(module, "new_tab", L.NewFunction(func(L *lua.LState) int {
		return lval.Return(L, lval.NewTable(lval.OptInt(L, 1, 0), lval.OptInt(L, 2, 0)))
	}))
	return module
}

// newKey returns a Sec-WebSocket-Key.
func newKey(L *lua.LState) int {
	nonce := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, rand.Uint64()), rand.Uint64())
	return lval.Return(L, lua.LString(base64.StdEncoding.EncodeToString(nonce)))
}

// call returns sock:method(arg), and its error if the result is nil.
func call(L *lua.LState, sock lua.LValue, method, arg lua.LValue) (result lua.LValue, problem string) {
	lval.Return(L, lval.Index(L, sock, method), sock, arg)
	lval.Call(L, 2, 2)
	result, reason := L.Get(-2), L.Get(-1)
	L.Pop(2)
	if lval.Truthy(result) {
		return result, ""
	}
	problem, _ = lval.AsString(reason)
	if problem == "" {
		problem = "unknown"
	}
	return lua.LNil, problem
}

func receive(L *lua.LState, sock lua.LValue, n int, what string) (data, problem string) {
	if n == 0 {
		return "", ""
	}
	result, problem := call(L, sock, lua.LString("receive"), lval.Int(n))
	data, _ = lval.AsString(result)
	if problem == "" && len(data) != n {
		problem = "short read"
	}
	if problem != "" {
		return "", "failed to " + what + ": " + problem
	}
	return data, ""
}

type frame struct {
	fin     bool
	opcode  byte
	payload string
}

func readFrame(L *lua.LState, sock lua.LValue, limit float64, needMask bool) (f frame, problem string) {
	head, problem := receive(L, sock, 2, "receive the first 2 bytes")
	if problem != "" {
		return f, problem
	}
	f.fin, f.opcode = head[0]&finBit != 0, head[0]&opcodeBits
	control, masked := f.opcode&controlBit != 0, head[1]&maskBit != 0
	switch {
	case head[0]&reservedBits != 0:
		return f, "bad RSV1, RSV2, or RSV3 bits"
	case frameTypes[f.opcode] == nil && control:
		return f, "reserved control frames"
	case frameTypes[f.opcode] == nil:
		return f, "reserved non-control frames"
	case needMask && !masked:
		return f, "frame unmasked"
	}
	length, problem := readLength(L, sock, head[1]&lengthBits)
	switch {
	case problem != "":
		return f, problem
	case control && length > maxShort:
		return f, "too long payload for control frame"
	case control && !f.fin:
		return f, "fragmented control frame"
	case float64(length) > limit:
		return f, "exceeding max payload len"
	case masked:
		length += 4
	}
	f.payload, problem = receive(L, sock, length, "read masking-len and payload")
	if problem == "" && masked {
		f.payload = string(appendMasked(make([]byte, 0, length), f.payload[4:], binary.LittleEndian.Uint32([]byte(f.payload[:4]))))
	}
	return f, problem
}

func readLength(L *lua.LState, sock lua.LValue, short byte) (int, string) {
	var digits, problem string
	switch short {
	case length16:
		digits, problem = receive(L, sock, 2, "receive the 2 byte payload length")
	case length64:
		digits, problem = receive(L, sock, 8, "receive the 8 byte payload length")
	default:
		return int(short), ""
	}
	var length uint64
	for i := range len(digits) {
		length = length<<8 | uint64(digits[i])
	}
	if length > math.MaxInt32 {
		return 0, "payload len too large"
	}
	return int(length), problem
}

// appendMasked appends payload XORed with the key's bytes, lowest first.
func appendMasked(dst []byte, payload string, key uint32) []byte {
	dst = append(dst, payload...)
	rest, wide := dst[len(dst)-len(payload):], uint64(key)<<32|uint64(key)
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)^wide)
	}
	for i := range rest {
		rest[i] ^= byte(wide >> (8 * i))
	}
	return dst
}

func recvFrame(L *lua.LState) int {
	f, problem := readFrame(L, L.Get(1), lval.CheckNumber(L, 2), lval.Truthy(L.Get(3)))
	switch {
	case problem != "":
		return lval.Return(L, lua.LNil, lua.LNil, lua.LString(problem))
	case !f.fin:
		return lval.Return(L, lua.LString(f.payload), frameTypes[f.opcode], lua.LString("again"))
	case f.opcode != opClose || f.payload == "":
		return lval.Return(L, lua.LString(f.payload), frameTypes[f.opcode], lua.LNil)
	case len(f.payload) == 1:
		return lval.Return(L, lua.LNil, lua.LNil, lua.LString("close frame with a body must carry a 2-byte status code"))
	}
	return lval.Return(L, lua.LString(f.payload[2:]), frameTypes[opClose], lval.Int(int(f.payload[0])<<8|int(f.payload[1])))
}

func (f frame) encode(masked bool) lua.LValue {
	out := append(make([]byte, 0, 14+len(f.payload)), f.opcode)
	if f.fin {
		out[0] |= finBit
	}
	switch n := len(f.payload); {
	case n <= maxShort:
		out = append(out, byte(n))
	case n <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, length16), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, length64), uint64(n))
	}
	if !masked {
		return lua.LString(append(out, f.payload...))
	}
	out[1] |= maskBit
	key := rand.Uint32() // from ChaCha8, so that a script's seed cannot make it guessable
	return lua.LString(appendMasked(binary.LittleEndian.AppendUint32(out, key), f.payload, key))
}

// buildFrame is build_frame(fin, opcode, payload_len, payload, masking).
func buildFrame(L *lua.LState) int {
	f := frame{lval.Truthy(L.Get(1)), byte(lval.CheckInt(L, 2)), lval.OptString(L, 4, "")}
	return lval.Return(L, f.encode(lval.Truthy(L.Get(5))))
}

// sendFrame is send_frame(sock, fin, opcode, payload, max_payload_len, masking).
func sendFrame(L *lua.LState) int {
	f := frame{fin: lval.Truthy(L.Get(2)), opcode: byte(lval.CheckInt(L, 3))}
	if lval.Truthy(L.Get(4)) {
		f.payload = lval.ToString(L, L.Get(4))
	}
	var problem string
	switch control := f.opcode&controlBit != 0; {
	case float64(len(f.payload)) > lval.CheckNumber(L, 5):
		problem = "payload too big"
	case control && len(f.payload) > maxShort:
		problem = "too much payload for control frame"
	case control && !f.fin:
		problem = "fragmented control frame"
	default:
		sent, reason := call(L, L.Get(1), lua.LString("send"), f.encode(lval.Truthy(L.Get(6))))
		if reason == "" {
			return lval.Return(L, sent)
		}
		problem = "failed to send frame: " + reason
	}
	return lval.Return(L, lua.LNil, lua.LString(problem))
}
