package h2client

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
)

func TestTheLimitIsOnAWholeHeadButOnEachTrailer(t *testing.T) {
	large := hpack.HeaderField{Name: "detail", Value: strings.Repeat("x", 3000)}
	status := hpack.HeaderField{Name: ":status", Value: "200"}
	for name, c := range map[string]struct {
		blocks [][]hpack.HeaderField
		ok     bool
	}{
		"head":        {[][]hpack.HeaderField{{status, large, large}}, false},
		"trailers":    {[][]hpack.HeaderField{{status}, {large, large, large}}, true},
		"one trailer": {[][]hpack.HeaderField{{status}, {{Name: "detail", Value: large.Value + large.Value}}}, false},
	} {
		client, p := begin(httphead.Fields{{Name: ":path", Value: "/"}})
		var encoded bytes.Buffer
		var err error
		encoder := hpack.NewEncoder(&encoded)
		for _, block := range c.blocks {
			for _, field := range block {
				_ = encoder.WriteField(field)
			}
			_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: encoded.Next(encoded.Len()), EndHeaders: true})
			_, err = client.Next(new(httphead.Fields))
		}
		if (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
