package upstream

import (
	"errors"
	"io"

	"gateway/internal/http/httpcore"
)

// relay passes the body on. With buffering, a client that falls behind does not hold the
// upstream back: see spool. Without, each piece is flushed through the filters.
func (c *response) relay(buffering bool) httpcore.Result {
	r, p := c.Request, c.source
	p.Open(buffering)
	for unsent := !buffering; ; {
		data, err := p.ReadBody(c.Buffer())
		if errors.Is(err, io.EOF) {
			c.close(io.EOF)
			return httpcore.Outcome(c.writeLast(data))
		}
		if err != nil {
			return c.cutShort(data, err)
		}
		if len(data) == 0 && p.Buffered() {
			continue
		}
		if len(data) == 0 && !unsent {
			c.dropBuffer()
			if err := p.Wait(); err != nil {
				return c.cutShort(nil, err)
			}
			continue
		}
		switch {
		case buffering:
			unsent = len(data) > 0
			err = c.writeOrSpool(data)
			if err == nil && c.spool != nil {
				return c.relaySpooled()
			}
		case p.Buffered():
			unsent, err = true, r.Write(data, 0)
		default:
			unsent, err = false, r.Write(data, httpcore.Flush)
		}
		if err != nil {
			return httpcore.Outcome(err)
		}
	}
}

// writeLast ends the response. Scripts that filter a body expect its end to come by itself,
// as it does in nginx; otherwise one write is cheaper.
func (c *response) writeLast(data []byte) error {
	r := c.Request
	if c.Reply.HasTrailers {
		for _, field := range c.Reply.Trailers {
			if !c.Options.hidden.Has(field.Name) {
				r.Out.Trailers = append(r.Out.Trailers, field)
			}
		}
	}
	if len(data) > 0 && r.BodyFiltered() {
		if err := r.Write(data, 0); err != nil {
			return err
		}
		data = nil
	}
	return r.Write(data, httpcore.Last)
}

// cutShort sends what came before a failure, and leaves the response unfinished so that the
// client can tell.
func (c *response) cutShort(data []byte, err error) httpcore.Result {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // from Wait, and not the end of the body
	}
	c.close(err)
	_ = c.Request.Write(data, httpcore.Flush) // the connection is closed next in any case
	return httpcore.Abort
}
