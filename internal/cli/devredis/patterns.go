package devredis

import (
	"slices"
	"strings"

	"github.com/alicebob/miniredis/v2/server"

	"gateway/internal/net/resp"
)

// patternsIn returns the places of a command's patterns, other than "*". The store
// would make regular expressions of them, which match characters and panic on odd bytes.
func patternsIn(words []string) (places []int) {
	options := len(words)
	switch words[0] {
	case "KEYS":
		places = []int{1}
	case "PUBSUB":
		if len(words) > 1 && strings.EqualFold(words[1], "CHANNELS") {
			places = []int{2}
		}
	case "SCAN":
		options = 2
	case "HSCAN", "SSCAN", "ZSCAN":
		options = 3
	}
	for i := options; i < len(words); i++ {
		if strings.EqualFold(words[i], "MATCH") {
			i++
			places = append(places, i)
		}
	}
	return slices.DeleteFunc(places, func(i int) bool { return i >= len(words) || words[i] == "*" })
}

// filter asks the store for everything, and keeps what matches.
func (e *extension) filter(out *server.Peer, words []string) {
	var pattern string
	for _, i := range patternsIn(words) {
		pattern, words[i] = words[i], "*"
	}
	reply := []byte(e.call(out, false, words))
	if reply[0] == resp.Failure {
		out.WriteRaw(string(reply))
		return
	}
	var items []string
	for len(reply) > 0 {
		item, size, _ := resp.Parse(reply) // The store wrote it.
		if item.Kind == resp.Bulk {
			items = append(items, string(item.Text))
		}
		reply = reply[size:]
	}
	if strings.HasSuffix(words[0], "SCAN") {
		out.WriteLen(2)
		out.WriteBulk(items[0])
		items = items[1:]
	}
	width := 1
	if words[0] == "HSCAN" || words[0] == "ZSCAN" {
		width = 2
	}
	var kept []string
	for entry := range slices.Chunk(items, width) {
		if matches(pattern, entry[0]) {
			kept = append(kept, entry...)
		}
	}
	out.WriteStrings(kept)
}

// breaksStore reports whether the store panics on a pattern.
func (e *extension) breaksStore(pattern string) (breaks bool) {
	defer func() { breaks = recover() != nil }()
	e.store.PubSubChannels(pattern)
	return false
}

// matches is Redis's glob, on bytes. Only the last star is ever retried, which bounds the time.
func matches(pattern, text string) bool {
	var afterStar, retry string
	starred := false
	for text != "" {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			starred, afterStar, retry = true, pattern, text
		} else if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
		} else if starred {
			retry = retry[1:]
			pattern, text = afterStar, retry
		} else {
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}

// matchByte tests c against the first element of a pattern, and returns what follows that.
func matchByte(pattern string, c byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	case pattern[0] != '[':
		return pattern[1:], pattern[0] == '?' || pattern[0] == c
	}
	set, negated := strings.CutPrefix(pattern[1:], "^")
	for set != "" && set[0] != ']' {
		switch {
		case set[0] == '\\' && len(set) > 1:
			ok, set = ok || set[1] == c, set[2:]
		case len(set) > 2 && set[1] == '-':
			ok, set = ok || min(set[0], set[2]) <= c && c <= max(set[0], set[2]), set[3:]
		default:
			ok, set = ok || set[0] == c, set[1:]
		}
	}
	return strings.TrimPrefix(set, "]"), ok != negated
}
