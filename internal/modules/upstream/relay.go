package upstream

import (
	"errors"
	"io"
	"time"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// relay passes the body on. With buffering, a client that falls behind does not hold the
// upstream back: see spool. Without, each piece is flushed through the filters.
func (c *Call) relay(buffering bool) httpcore.Result {
	r, p := c.Request, c.protocol
	c.doing("reading upstream")
	if buffering && c.Options.LimitRate != nil {
		c.rate, _ = nginxconf.ParseSize(c.Options.LimitRate.Eval(r)) // no limit if it is not a size
	}
	for unsent := !buffering; ; {
		data, err := c.readBody(c.Buffer())
		if errors.Is(err, io.EOF) {
			c.finishTry()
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
		case p.Buffered() && c.http2:
			unsent, err = true, r.Write(data, 0)
		default:
			unsent, err = false, r.Write(data, httpcore.Flush)
		}
		if err != nil {
			return httpcore.Outcome(err)
		}
	}
}

// readBody is the protocol's, counted and kept to proxy_limit_rate.
func (c *Call) readBody(buf []byte) ([]byte, error) {
	for c.rate > 0 {
		// As in nginx, a second's worth may be read at once.
		allowed := int64(float64(c.rate)*(time.Since(c.tryStart).Seconds()+1)) - c.bodySize
		if allowed >= min(max(c.rate/16, 1), int64(len(buf))) {
			buf = buf[:min(allowed, int64(len(buf)))]
			break
		}
		if err := c.Request.Sleep(time.Second/16, c.heedsClient()); err != nil {
			return nil, err
		}
	}
	data, err := c.protocol.ReadBody(buf)
	c.bodySize += int64(len(data))
	return data, err
}

// writeLast ends the response. Scripts that filter a body expect its end to come by itself,
// as it does in nginx; otherwise one write is cheaper.
func (c *Call) writeLast(data []byte) error {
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
func (c *Call) cutShort(data []byte, err error) httpcore.Result {
	_, _ = c.diagnose(err) // it is too late for another try, or for a status
	c.finishTry()
	_ = c.Request.Write(data, httpcore.Flush) // the connection is closed next in any case
	return httpcore.Abort
}
