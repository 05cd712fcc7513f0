package passwd

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"hash"
	"strconv"
	"strings"
)

func digest(h hash.Hash, parts ...[]byte) []byte {
	h.Reset()
	for _, part := range parts {
		_, _ = h.Write(part)
	}
	return h.Sum(nil)
}

// cycled returns n bytes of b, repeated as needed.
func cycled(b []byte, n int) []byte { return bytes.Repeat(b, n/len(b)+1)[:n] }

func saltOf(setting string, limit int) []byte {
	salt, _, _ := strings.Cut(setting, "$")
	return []byte(salt[:min(len(salt), limit)])
}

// stretch is the loop that makes both the MD5 and the SHA schemes slow.
func stretch(h hash.Hash, sum, password, salt []byte, rounds int) []byte {
	for i := range rounds {
		parts := [4][]byte{sum, nil, nil, password}
		if i%2 == 1 {
			parts[0], parts[3] = password, sum
		}
		if i%3 != 0 {
			parts[1] = salt
		}
		if i%7 != 0 {
			parts[2] = password
		}
		sum = digest(h, parts[:]...)
	}
	return sum
}

// encode writes the bytes of sum in the given order, three at a time and
// lowest bits first.
func encode(sum []byte, order []int) string {
	var out []byte
	for len(order) > 0 {
		take, value := min(3, len(order)), 0
		for _, i := range order[:take] {
			value = value<<8 | int(sum[i])
		}
		for range take + 1 {
			out = append(out, alphabet[value&63])
			value >>= 6
		}
		order = order[take:]
	}
	return string(out)
}

func md5Crypt(magic, stored string, password []byte) string {
	h, salt := md5.New(), saltOf(stored[len(magic):], 8)
	parts := [][]byte{password, []byte(magic), salt, cycled(digest(h, password, salt, password), len(password))}
	for n := len(password); n > 0; n >>= 1 {
		if n&1 == 1 {
			parts = append(parts, []byte{0})
		} else {
			parts = append(parts, password[:1])
		}
	}
	sum := stretch(h, digest(h, parts...), password, salt, 1000)
	return magic + string(salt) + "$" + encode(sum, []int{0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11})
}

func shaCrypt(h hash.Hash, stored string, password []byte) string {
	head, setting, rounds := stored[:3], stored[3:], 5000
	if rest, custom := strings.CutPrefix(setting, "rounds="); custom {
		var count string
		count, setting, _ = strings.Cut(rest, "$")
		n, _ := strconv.Atoi(count) // a bad count yields a hash that differs from stored
		rounds = min(max(n, 1000), 999_999_999)
		head += "rounds=" + strconv.Itoa(rounds) + "$"
	}
	salt := saltOf(setting, 16)
	inner := digest(h, password, salt, password)
	parts := [][]byte{password, salt, cycled(inner, len(password))}
	for n := len(password); n > 0; n >>= 1 {
		if n&1 == 1 {
			parts = append(parts, inner)
		} else {
			parts = append(parts, password)
		}
	}
	sum := digest(h, parts...)
	mixedPassword := cycled(digest(h, bytes.Repeat(password, len(password))), len(password))
	mixedSalt := cycled(digest(h, bytes.Repeat(salt, 16+int(sum[0]))), len(salt))
	sum = stretch(h, sum, mixedPassword, mixedSalt, rounds)
	return head + string(salt) + "$" + encode(sum, shaOrder(len(sum)))
}

// shaOrder takes a byte from each third of the digest, rotating which is first.
func shaOrder(size int) []int {
	turn, tail := 1, []int{63}
	if size == sha256.Size {
		turn, tail = 2, []int{31, 30}
	}
	var order []int
	for i := range size / 3 {
		for k := range 3 {
			order = append(order, i+(i*turn+k)%3*(size/3))
		}
	}
	return append(order, tail...)
}
