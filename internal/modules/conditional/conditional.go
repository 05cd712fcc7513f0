// Package conditional is nginx's not-modified and range filters. It turns a 200
// into a 304, 412, 206 or 416 as the request's headers ask. It opens no files.
package conditional

import (
	"math"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
)

type settings struct {
	since     int // if_modified_since
	maxRanges int
}

// The values of settings.since.
const (
	sinceOff = iota
	sinceExact
)

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "conditional", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Choice("if_modified_since", conf.AnyHTTP, "exact", func(c *settings) *int { return &c.since }, "off", "exact", "before"),
			key.Number("max_ranges", conf.AnyHTTP, "2147483647", func(c *settings) *int { return &c.maxRanges }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			c := key.Of(s)
			httpcore.ScopeOf(s).AddFilter(httpcore.FilterNotModified, c.checkConditions)
			if c.maxRanges > 0 {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterRange, c.checkRanges)
			}
			return nil
		},
	}
}

func hasCondition(headers httphead.Fields) bool {
	for i := range headers {
		if name := headers[i].Name; len(name) > 3 && name[2] == '-' && httphead.HasPrefixFold(name, "If-") {
			return true
		}
	}
	return false
}

// unknownTime equals no date, and is later than all.
const unknownTime = math.MaxInt64

func lastModified(out *httpcore.Response) int64 {
	if out.LastModified.IsZero() {
		return unknownTime
	}
	return out.LastModified.Unix()
}

func (c *settings) checkConditions(r *httpcore.Request) httpcore.Result {
	out := &r.Out
	if out.Status != 200 || r.IsSubrequest() || out.NoConditionals || !hasCondition(r.Headers) {
		return httpcore.Next
	}
	if text, asked := r.Headers.Lookup("If-Unmodified-Since"); asked {
		if since, ok := httpdate.Parse(text); !ok || since < lastModified(out) {
			return httpcore.Status(412)
		}
	}
	if tags, asked := r.Headers.Lookup("If-Match"); asked && !listsTag(tags, out, false) {
		return httpcore.Status(412)
	}
	since, byTime := r.Headers.Lookup("If-Modified-Since")
	tags, byTag := r.Headers.Lookup("If-None-Match")
	if (byTime || byTag) && (!byTime || c.unchanged(since, out)) && (!byTag || listsTag(tags, out, true)) {
		out.Status, out.StatusLine = 304, ""
		out.DropType()
		out.ClearLength()
		out.ClearRanges()
		out.Headers.Del("Content-Encoding")
	}
	return httpcore.Next
}

func (c *settings) unchanged(text string, out *httpcore.Response) bool {
	since, ok := httpdate.Parse(text)
	if !ok || c.since == sinceOff {
		return false
	}
	return since == lastModified(out) || c.since != sinceExact && since > lastModified(out)
}

// listsTag reports whether an If-Match or If-None-Match names the response's ETag.
func listsTag(list string, out *httpcore.Response, weak bool) bool {
	etag, tagged := out.Headers.Lookup("ETag")
	if list == "*" || !tagged {
		return list == "*"
	}
	if weak {
		etag = strings.TrimPrefix(etag, "W/")
	}
	for list != "" {
		if weak {
			list = strings.TrimPrefix(list, "W/")
		}
		if rest, ok := strings.CutPrefix(list, etag); ok {
			rest = strings.TrimLeft(rest, " \t")
			if rest == "" || rest[0] == ',' {
				return true
			}
		}
		_, list, _ = strings.Cut(list, ",")
		list = strings.TrimLeft(list, " \t,")
	}
	return false
}
