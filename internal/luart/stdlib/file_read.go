package stdlib

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"

	"gateway/internal/luart/lval"
)

func readLine(r *bufio.Reader) (string, error) {
	var line []byte
	for lval.HasRoom(len(line)) {
		part, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			line = append(line, part...)
		case err == nil || err == io.EOF && len(line)+len(part) > 0:
			return string(line) + string(part), nil
		default:
			return "", err
		}
	}
	return "", syscall.ENOMEM
}

// readUpTo reads n bytes, or fewer at the end of the file.
func readUpTo(r *bufio.Reader, n int) (string, error) {
	if _, err := r.Peek(1); err != nil {
		return "", err
	}
	var out strings.Builder
	for out.Len() < n {
		if _, err := r.Peek(1); err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		part, _ := r.Peek(min(r.Buffered(), n-out.Len()))
		if size := out.Len() + len(part); size > lval.MaxStringLength || size > out.Cap() && !lval.HasRoom(size) {
			return "", syscall.ENOMEM
		}
		out.Grow(len(part)) // doubles, where Write alone grows by a quarter
		out.Write(part)
		_, _ = r.Discard(len(part))
	}
	return out.String(), nil
}

// readNumeral skips space and takes as much as could begin a number, as scanf does.
func readNumeral(r *bufio.Reader) (string, error) {
	var text []byte
	var failure error
	take := func(set string) bool {
		next, err := r.Peek(1)
		failure = err
		if err != nil || strings.IndexByte(set, next[0]) < 0 {
			return false
		}
		text = append(text, next[0])
		_, _ = r.Discard(1)
		return true
	}
	takeAll := func(set string) {
		for take(set) {
			continue
		}
	}
	takeAll(" \t\n\v\f\r")
	text = text[:0]
	take("+-")
	digits, exponent := "0123456789", "eE"
	if take("iI") && take("nN") && take("fF") || take("nN") && take("aA") && take("nN") {
		return string(text), nil
	}
	if take("0") && take("xX") {
		digits, exponent = "0123456789abcdefABCDEF", "pP"
	}
	takeAll(digits)
	if take(".") {
		takeAll(digits)
	}
	if bytes.ContainsAny(text, digits) {
		if mantissa := len(text); take(exponent) {
			take("+-")
			if !take("0123456789") {
				text = text[:mantissa]
			}
			takeAll("0123456789")
		}
	}
	if len(text) > 0 {
		return string(text), nil
	}
	return "", failure
}
