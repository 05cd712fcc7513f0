package http1

import (
	"errors"
	"strings"
)

// RequestLine is the first line of a request.
type RequestLine struct {
	Method string
	// Host is that of an absolute target, or "".
	Host string
	// Target is the path and query, without any scheme and host. It starts with "/" or "?".
	Target string
	// Protocol is the version as it was sent; "" is HTTP/0.9.
	Protocol string
	// Minor is the number after "HTTP/1.".
	Minor int
}

// The faults of a request line, in the words of nginx's log.
var (
	ErrBadMethod  = errors.New("client sent invalid method")
	ErrBadRequest = errors.New("client sent invalid request")
	ErrBadVersion = errors.New("client sent invalid version")
	ErrBadSimple  = errors.New("client sent invalid method in HTTP/0.9 request")
)

func span(s string, allowed func(byte) bool) (matched, rest string) {
	i := 0
	for i < len(s) && allowed(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func isDigit(c byte) bool      { return c-'0' < 10 }
func isLetter(c byte) bool     { return (c|0x20)-'a' < 26 }
func isMethodByte(c byte) bool { return c-'A' < 26 || c == '_' || c == '-' }

// MayStartRequest reports whether the start of a line could still become a
// request line, so that other protocols are refused without waiting for more.
func MayStartRequest(start []byte) bool {
	for i, c := range start {
		if !isMethodByte(c) {
			return c == ' ' && i > 0
		}
	}
	return true
}

// ParseRequestLine parses a line that has lost its line ending.
func ParseRequestLine(line string) (r RequestLine, err error) {
	r.Method, line = span(line, isMethodByte)
	if r.Method == "" || !strings.HasPrefix(line, " ") {
		return r, ErrBadMethod
	}
	target, line := span(strings.TrimLeft(line, " "), func(c byte) bool { return c > ' ' && c != 0x7f })
	var ok bool
	r.Host, r.Target, ok = splitTarget(target)
	if !ok || line != "" && line[0] != ' ' {
		return r, ErrBadRequest
	}
	switch protocol := strings.TrimLeft(line, " "); {
	case protocol != "":
		r.Minor, err = parseRequestVersion(strings.TrimRight(protocol, " "))
		if err == nil {
			r.Protocol = protocol
		}
	case r.Method != "GET":
		err = ErrBadSimple
	}
	return r, err
}

func splitTarget(target string) (host, path string, ok bool) {
	if strings.HasPrefix(target, "/") {
		return "", target, true
	}
	scheme, rest := span(target, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '-' || c == '.' })
	rest, ok = strings.CutPrefix(rest, "://")
	if !ok || scheme == "" || !isLetter(scheme[0]) {
		return "", "", false
	}
	host, path = span(rest, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '.' || c == '-' })
	if end := strings.IndexByte(rest, ']'); strings.HasPrefix(rest, "[") && end > 0 {
		host, path = rest[:end+1], rest[end+1:]
	}
	if port, found := strings.CutPrefix(path, ":"); found {
		_, path = span(port, isDigit)
	}
	if path == "" {
		path = "/"
	}
	return host, path, host != "" && (path[0] == '/' || path[0] == '?')
}

func parseRequestVersion(protocol string) (minor int, err error) {
	if protocol == "HTTP/1.1" {
		return 1, nil
	}
	number, ok := strings.CutPrefix(protocol, "HTTP/")
	major, rest := span(number, isDigit)
	switch {
	case !ok || major == "" || major[0] == '0':
		return 0, ErrBadRequest
	case major != "1":
		return 0, ErrBadVersion
	}
	rest, ok = strings.CutPrefix(rest, ".")
	digits, rest := span(rest, isDigit)
	if !ok || digits == "" || rest != "" || len(strings.TrimLeft(digits, "0")) > 3 {
		return 0, ErrBadRequest
	}
	for _, digit := range []byte(digits) {
		minor = minor*10 + int(digit-'0')
	}
	return minor, nil
}
