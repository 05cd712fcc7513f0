// Package slice is ngx_http_slice_filter_module: it has a response fetched in ranges of one
// size, each of which can be cached by itself, and joins them. It knows nothing of upstreams.
package slice

import (
	"fmt"
	"math"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/conditional"
	"gateway/internal/sys/errlog"
)

type settings struct{ size int64 }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "slice", Protocol: conf.HTTP,
		Directives: []config.Directive{key.Size("slice", conf.AnyHTTP, "0", func(s *settings) *int64 { return &s.size })},
		Variables:  config.Variables[*httpcore.Request]{{Name: "slice_range", Get: sliceRange}},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if key.Of(s).size > 0 {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterSlice, checkHead)
			}
			return nil
		},
	}
}

// part is the slice that a request fetches.
type part struct {
	start, size int64
	// of is the response that a later slice belongs to.
	of *joiner
	// arrived is set when the head of a later slice has been found right.
	arrived bool
}

var parts = httpcore.NewLocal[part]()

// sliceRange also turns slicing on: a request that never reads it is left alone.
func sliceRange(r *httpcore.Request) (string, bool) {
	p := parts.Get(r)
	if p == nil {
		size := key.Of(r.Block()).size
		if size == 0 || r.IsSubrequest() || r.Background || r.Out.Status != 0 {
			return "", false
		}
		p = &part{start: firstWanted(r.Headers) / size * size, size: size}
		parts.Set(r, p)
	}
	return fmt.Sprintf("bytes=%d-%d", p.start, p.start+min(p.size-1, math.MaxInt64-p.start)), true
}

// KeepRange gives a background copy of a request the same $slice_range.
func KeepRange(from, to *httpcore.Request) {
	if p := parts.Get(from); p != nil {
		parts.Set(to, &part{start: p.start, size: p.size})
	}
}

// firstWanted is where the client's range starts, if that can be told before the reply.
func firstWanted(request httphead.Fields) int64 {
	value := request.Get("Range")
	if request.Has("If-Range") || !httphead.HasPrefixFold(value, "bytes=") || strings.Contains(value, ",") {
		return 0
	}
	first, _, _ := strings.Cut(value[len("bytes="):], "-")
	if start, ok := conf.ParseNumber(strings.Trim(first, " ")); ok {
		return start
	}
	return 0
}

// contentRange is the bytes from start up to end, of total. That is -1 if unknown.
type contentRange struct{ start, end, total int64 }

func parseContentRange(value string) (c contentRange, ok bool) {
	value, isBytes := strings.CutPrefix(value, "bytes ")
	first, value, _ := strings.Cut(value, "-")
	last, total, _ := strings.Cut(value, "/")
	ok = isBytes
	number := func(text string) int64 {
		n, valid := conf.ParseNumber(strings.Trim(text, " "))
		ok = ok && valid && n < math.MaxInt64
		return n
	}
	c = contentRange{number(first), number(last) + 1, -1}
	if strings.Trim(total, " ") != "*" {
		c.total = number(total)
	}
	return c, ok
}

// fault says what is wrong with the head of a slice, if anything.
func (p *part) fault(out *httpcore.Response) (c contentRange, problem string) {
	c, ok := parseContentRange(out.Headers.Get("Content-Range"))
	switch {
	case out.Status != 206:
		problem = fmt.Sprintf("unexpected status code %d in slice response", out.Status)
	case p.of != nil && p.of.etag != "" && p.of.etag != out.Headers.Get("ETag"):
		problem = "etag mismatch in slice response"
	case !ok:
		problem = "invalid range in slice response"
	case c.total < 0:
		problem = "no complete length in slice response"
	case c.start != p.start || c.end <= c.start || c.end-c.start != min(p.size, c.total-c.start) || p.of != nil && c.total != p.of.total:
		problem = fmt.Sprintf("unexpected range in slice response: %d-%d", c.start, c.end)
	}
	return c, problem
}

// checkHead makes the head of the first slice that of the whole, and checks the later ones.
func checkHead(r *httpcore.Request) httpcore.Result {
	p, out := parts.Get(r), &r.Out
	if p == nil || r.Background || r.Upstream == nil || p.of == nil && out.Status != 206 {
		return httpcore.Next
	}
	c, problem := p.fault(out)
	if problem != "" {
		r.Logf(errlog.Error, "%s", problem)
		return httpcore.Abort
	}
	p.arrived = true
	if p.of != nil {
		return httpcore.Next
	}
	out.Status, out.StatusLine = 200, ""
	out.ClearLength()
	out.ClearRanges()
	out.Headers.Del("Content-Range")
	out.ContentLength, out.AllowRanges = c.total, true
	r.AddBodyFilter(&joiner{
		size: p.size, total: c.total, etag: out.Headers.Get("ETag"),
		at: c.start, sliceEnd: c.end, stream: conditional.Streamed(r),
	})
	return httpcore.Next
}
