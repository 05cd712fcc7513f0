package upstream

import (
	"slices"
	"strings"
	"testing"

	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
	"gateway/internal/upstream/cache"
)

func fieldsOf(lines string) (fields httphead.Fields) {
	http1.ParseFields(&fields, strings.ReplaceAll(lines, "|", "\n")+"\n")
	return fields
}

func TestJudgeFollowsNginx(t *testing.T) {
	const refused = -1
	for headers, want := range map[string]int64{
		"X: y":                                            0,
		"Cache-Control: public, Max-Age=5":                105,
		"Cache-Control: max-age=5, s-maxage=7":            107,
		"Cache-Control: max-age=0":                        refused,
		"Cache-Control: max-age=5x":                       refused,
		"Cache-Control: max-age=5, no-store":              refused,
		"Cache-Control: max-age=5|Set-Cookie: a":          refused,
		"Cache-Control: max-age=5|Cache-Control: private": refused,
		"Cache-Control: private|X-Accel-Expires: 5":       refused,
		"X-Accel-Expires: 5|Cache-Control: private":       105,
		"X-Accel-Expires: no|Cache-Control: private":      refused,
		"X-Accel-Expires: 5|Set-Cookie: a":                refused,
		"Cache-Control: max-age=9|X-Accel-Expires: @102":  102,
		"X-Accel-Expires: 0":                              refused,
		"Expires: Thu, 01 Jan 1970 00:02:00 GMT":          120,
		"Expires: 0":                                      refused,
		"Cache-Control: max-age=5|Expires: 0":             105,
		"Vary: Cookie|Vary: *":                            refused,
		"Vary: " + strings.Repeat("a", 129):               refused,
	} {
		v := new(Options).judge(fieldsOf(headers), 100)
		if v.refused != (want == refused) || !v.refused && v.Until != want {
			t.Errorf("%s: got %+v, want %d", headers, v, want)
		}
	}
}

func TestVariantsDifferByTheHeadersNamed(t *testing.T) {
	of := func(headers string) cache.Name {
		return variantOf(cache.Name{}, "Accept-Encoding, X-A", fieldsOf(headers))
	}
	base := of("Accept-Encoding: gzip, br|X-A: 1")
	if base != of("x-a: 1|X-B: 2|Accept-Encoding: gzip,br") || base == of("Accept-Encoding: gzip, br|X-A: 1|X-A: 2") {
		t.Error("wrong variant")
	}
}

func FuzzStoredHead(f *testing.F) {
	f.Add("Cache-Control: max-age=99999999999999999999, stale-if-error=3|Vary: a|Empty:|Tab:\ta\t")
	f.Fuzz(func(t *testing.T, lines string) {
		in, out := Reply{Status: 200, StatusLine: "200 Quite fine", ContentLength: -1, Headers: fieldsOf(lines)}, Reply{}
		out.decode(in.encode())
		if !slices.Equal(in.Headers, out.Headers) || out.StatusLine != in.StatusLine || out.ContentLength != -1 {
			t.Errorf("%+v became %+v", in, out)
		}
		v := new(Options).judge(in.Headers, 100)
		if v.Until+v.IfError < 0 || v.Until+v.WhileUpdating < 0 || in.Headers.Has("Set-Cookie") && !v.refused {
			t.Errorf("%q gave %+v", lines, v)
		}
	})
}
