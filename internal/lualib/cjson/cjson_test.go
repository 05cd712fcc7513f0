package cjson

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// transcoder returns a function that decodes a text and encodes it again.
func transcoder() func(string) (string, bool) {
	L := lua.NewState(lua.Options{SkipOpenLibs: true})
	module := OpenSafe(L).(*lua.LTable)
	call := func(name string, arg lua.LValue) lua.LValue { return lval.Call1(L, lval.GetString(module, name), arg) }
	call("decode_array_with_array_mt", lua.LTrue)
	return func(text string) (string, bool) {
		v := call("decode", lua.LString(text))
		if lval.IsNil(v) {
			return "", false
		}
		return lval.AsString(call("encode", v))
	}
}

// rounded returns what Go's decoder makes of text, with numbers cut to fewer digits than cjson keeps.
func rounded(text string) (v any, ok bool) {
	var cut func(v any) any
	cut = func(v any) any {
		switch v := v.(type) {
		case float64:
			return float32(v)
		case []any:
			for i := range v {
				v[i] = cut(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = cut(v[key])
			}
		}
		return v
	}
	err := json.Unmarshal([]byte(text), &v)
	return cut(v), err == nil
}

// checkAgainstGo holds that valid JSON keeps its meaning, and that nothing panics.
func checkAgainstGo(t *testing.T, transcode func(string) (string, bool), text string) {
	out, ok := transcode(text)
	want, valid := rounded(text)
	// Go forgives a lone surrogate and deeper nesting, and rewrites bad UTF-8.
	if !valid || !utf8.ValidString(text) || !ok && (strings.Contains(strings.ToLower(text), `\ud`) || len(text) > 2000) {
		return
	}
	if got, _ := rounded(out); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("%q came back as %q", text, out)
	}
}

const sample = `{"a":[1,-2.5e3,true,null,[]],"b\n":{"":"é\u00e9\ud83d\ude00\\\/"},"c":0.125}`

func TestMutatedDocuments(t *testing.T) {
	t.Parallel()
	r, transcode := rand.New(rand.NewPCG(1, 2)), transcoder()
	for range 20000 {
		text := sample
		for range r.IntN(3) {
			at, from := r.IntN(len(text)), r.IntN(len(sample)-3)
			text = text[:at] + sample[from:from+r.IntN(4)] + text[min(at+r.IntN(4), len(text)):]
		}
		checkAgainstGo(t, transcode, text)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Add("[0x1p4, -inf, 1.e, +01]")
	transcode := transcoder()
	f.Fuzz(func(t *testing.T, text string) { checkAgainstGo(t, transcode, text) })
}

func BenchmarkRoundTrip(b *testing.B) {
	transcode := transcoder()
	b.ReportAllocs()
	for b.Loop() {
		transcode(sample)
	}
}
