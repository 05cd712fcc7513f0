package proxy

import (
	"io"
	"slices"
	"testing"

	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
)

// stored is a source that no upstream is behind.
type stored struct {
	pieces []string
	end    error
	closed []error
}

func (*stored) Open(bool)         {}
func (*stored) Release()          {}
func (*stored) Wait() error       { return nil }
func (*stored) Buffered() bool    { return true }
func (s *stored) Close(err error) { s.closed = append(s.closed, err) }

func (s *stored) ReadBody(buf []byte) ([]byte, error) {
	if len(s.pieces) == 0 {
		return nil, s.end
	}
	n := copy(buf, s.pieces[0])
	s.pieces = s.pieces[1:]
	return buf[:n], nil
}

func TestRespondNeedsNoFetch(t *testing.T) {
	for end, want := range map[error]int{io.EOF: 203, io.ErrUnexpectedEOF: 0} {
		source := &stored{pieces: []string{"from ", "a file"}, end: end}
		request := startProxyWith(t, nil, func(r *httpcore.Request) httpcore.Result {
			s := key.Of(r.Block())
			c := upstream.Begin(r, &s.Options)
			c.Open(&exchange{call: c, settings: s})
			defer c.End()
			c.Reply.Status = 203
			return c.Respond(source)
		})
		if status, body := request(); status != want || string(body) != "from a file" || !slices.Equal(source.closed, []error{end}) {
			t.Errorf("%v: got %d %q, and closed with %v", end, status, body, source.closed)
		}
	}
}
