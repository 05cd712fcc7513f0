package h2fields

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// The blocks share a connection, so each also shows that those before left its state sound.
func TestBlocksAreJudgedByNginxsRules(t *testing.T) {
	var wire, encoded bytes.Buffer
	framer, encoder := http2.NewFramer(&wire, &wire), hpack.NewEncoder(&encoded)
	decoder := NewDecoder(framer)
	for _, c := range []struct {
		fields             string
		invalid, truncated bool
	}{
		{fields: ":method=GET|:path=/|cookie=a\x01\x7f\xff|x(y)=1"},
		{fields: "a=1\r2|kept=1", invalid: true},
		{fields: "kept=1"},
		{fields: "a=1\n", invalid: true},
		{fields: "a=\x00", invalid: true},
		{fields: "A=1", invalid: true},
		{fields: "a b=1", invalid: true},
		{fields: "a:b=1", invalid: true},
		{fields: "=1", invalid: true},
		{fields: ":other=1", invalid: true},
		{fields: ":path=/|:path=/", invalid: true},
		{fields: "a=1|:path=/", invalid: true},
		{fields: ":status=200|:path=/", invalid: true},
		{fields: strings.Repeat("a=1|", 20) + "late=1", truncated: true},
		{fields: ":status=200|late=1"},
	} {
		for field := range strings.SplitSeq(c.fields, "|") {
			name, value, _ := strings.Cut(field, "=")
			_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: encoded.Next(encoded.Len() / 2)})
		_ = framer.WriteContinuation(1, true, encoded.Next(encoded.Len()))
		first, err := framer.ReadFrame()
		if err != nil {
			t.Fatal(err)
		}
		block, err := decoder.Decode(first.(*http2.HeadersFrame), 300, 100)
		if err != nil || block.Invalid != c.invalid || block.Truncated != c.truncated {
			t.Fatalf("%q: %+v, %v", c.fields, block, err)
		}
		var got []string
		for _, field := range block.Fields {
			got = append(got, field.Name+"="+field.Value)
		}
		if !c.invalid && !c.truncated && strings.Join(got, "|") != c.fields {
			t.Errorf("%q gave %q", c.fields, got)
		}
	}
}
