package upstream

import (
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
	"gateway/internal/upstream/cache"
)

// verdict is what the headers of a reply say about caching it. Until is 0 if they give no time.
type verdict struct {
	cache.Freshness
	refused bool
	vary    string
}

// maxVary is nginx's limit on the length of Vary.
const maxVary = 128

// judge reads the headers in their order, which matters in nginx: an X-Accel-Expires
// overrides only a Cache-Control or an Expires that comes after it, or that allows caching.
func (o *Options) judge(headers httphead.Fields, now int64) (v verdict) {
	var accel bool
	for _, field := range headers {
		is := func(name string) bool { return httphead.EqualFold(field.Name, name) && !o.ignores(name) }
		switch {
		case is("Set-Cookie"):
			v.refused = true
		case is("X-Accel-Expires"):
			accel = v.takeAccelExpires(field.Value, now) || accel
		case is("Cache-Control") && !accel:
			v.takeCacheControl(ascii.Lower(field.Value), now)
		case is("Expires") && v.Until == 0:
			if until, ok := httpdate.Parse(field.Value); ok && until >= now {
				v.Until = until
			} else {
				v.refused = true
			}
		case is("Vary") && v.vary != "":
			v.vary += ", " + field.Value
		case is("Vary"):
			v.vary = field.Value
		}
	}
	v.refused = v.refused || len(v.vary) > maxVary || strings.Contains(v.vary, "*")
	return v
}

// longest bounds a number of seconds, so that sums do not overflow.
const longest = 1 << 40

// takeAccelExpires reports whether the value gave a time.
func (v *verdict) takeAccelExpires(value string, now int64) bool {
	value, absolute := strings.CutPrefix(value, "@")
	seconds, ok := nginxconf.ParseNumber(value)
	switch {
	case !ok:
	case absolute:
		v.Until = min(seconds, longest)
	case seconds == 0:
		v.refused = true
	default:
		v.Until = now + min(seconds, longest)
	}
	return ok && seconds > 0
}

func (v *verdict) takeCacheControl(value string, now int64) {
	if strings.Contains(value, "no-cache") || strings.Contains(value, "no-store") || strings.Contains(value, "private") {
		v.refused = true
		return
	}
	age, given := v.seconds(value, "s-maxage=")
	if !given {
		age, given = v.seconds(value, "max-age=")
	}
	if given && age == 0 {
		v.refused = true
	} else if given {
		v.Until = now + age
	}
	if seconds, given := v.seconds(value, "stale-while-revalidate="); given {
		v.WhileUpdating, v.IfError = seconds, seconds
	}
	if seconds, given := v.seconds(value, "stale-if-error="); given {
		v.IfError = seconds
	}
}

// seconds returns the number behind a label. Anything else there refuses the reply.
func (v *verdict) seconds(value, label string) (seconds int64, given bool) {
	_, text, given := strings.Cut(value, label)
	if end := strings.IndexAny(text, ",; "); end >= 0 {
		text = text[:end]
	}
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			v.refused = true
			return 0, given
		}
		seconds = min(seconds*10+int64(c-'0'), longest)
	}
	return seconds, given
}

func separatesWords(c rune) bool { return c == ' ' || c == ',' || c == '\t' }

// variantOf names the reply that a request with these headers gets, of those that vary so.
func variantOf(main cache.Name, vary string, request httphead.Fields) cache.Name {
	var space [256]byte
	text := append(space[:0], main[:]...)
	for name := range strings.FieldsFuncSeq(ascii.Lower(vary), separatesWords) {
		value, _ := request.Join(name, ",")
		if name == "accept-charset" || name == "accept-encoding" || name == "accept-language" {
			value = strings.Join(strings.FieldsFunc(value, separatesWords), ",")
		}
		text = append(append(append(append(text, name...), ':'), value...), "\r\n"...)
	}
	return cache.NameOf(text)
}
