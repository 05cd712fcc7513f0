package upstream

import (
	"strings"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// response is the part of a call that answers the client. It does not know where a reply came from.
type response struct {
	*Call
	source Source         // nil once closed
	config *config.Config // for the spool's goroutine, which may not look at the request

	saver     *saver
	spool     *spool
	spooling  atomic.Bool
	stall     *time.Timer
	idleSpool *spool // the one that stall would fill
}

// Respond answers the client with c.Reply and the body from source, which is closed by End at the latest.
func (c *Call) Respond(source Source) httpcore.Result {
	c.response.source, c.response.config = source, c.Request.Scope.Config
	return c.response.respond()
}

func (c *response) close(err error) {
	if source := c.source; source != nil {
		c.source, c.config = nil, nil
		source.Close(err)
	}
}

func (c *response) respond() httpcore.Result {
	r, o, reply := c.Request, c.Options, &c.Reply
	if reply.Status >= 300 && (o.Pass.traits.Values || o.interceptErrors && r.HasErrorPage(reply.Status)) {
		c.cacheStatus(reply.Status)
		if reply.Status == 401 {
			if err := c.passOnly("WWW-Authenticate"); err != nil {
				return httpcore.Status(500)
			}
		}
		return httpcore.Status(reply.Status)
	}
	if target, ok := c.accel("X-Accel-Redirect"); ok {
		return c.redirect(target)
	}
	if c.prepareHead(c.cache.storable) != nil {
		return httpcore.Status(500)
	}
	buffering := c.applyAccel()
	netio.Gather() // the filters, often Lua, are cheaper in a row than between reads
	if err := r.SendHeader(); err != nil {
		return httpcore.Outcome(err)
	}
	if c.cache.zone != nil || o.store.on {
		c.startSaving(buffering && !reply.Upgrade)
	}
	result := httpcore.Done
	switch {
	case reply.Upgrade:
		return c.fetch.tunnel()
	case !r.HeaderOnly():
		result = c.relay(buffering)
	case c.saver != nil:
		c.source.Open(buffering)
		result = httpcore.Outcome(r.Drain())
	}
	c.saveRest()
	return result
}

// prepareHead makes the reply's head the response's. The upstream of a cacheable reply has not
// seen the client's conditions and ranges, so those are left to the filters.
func (c *response) prepareHead(cacheable bool) error {
	o, reply, out := c.Options, &c.Reply, &c.Request.Out
	out.AllowRanges = o.forceRanges || o.Pass.traits.Values
	for _, field := range reply.Headers {
		if (cacheable || o.forceRanges) && httphead.EqualFold(field.Name, "Accept-Ranges") {
			out.AllowRanges = out.AllowRanges || !o.hidden.Has(field.Name)
		} else if err := c.pass(field); err != nil {
			return err
		}
	}
	out.Status, out.StatusLine, out.ContentLength = reply.Status, reply.StatusLine, reply.ContentLength
	if len(out.StatusLine) == len("200") {
		out.StatusLine = "" // the space behind the code is required
	}
	out.NoConditionals, out.ExpectTrailers = !cacheable, reply.HasTrailers
	return nil
}

// accel returns an X-Accel header of the reply, unless it is to be ignored.
func (c *response) accel(name string) (string, bool) {
	value, ok := c.Reply.Headers.Lookup(name)
	return value, ok && !c.Options.ignores(name)
}

// applyAccel follows the headers by which a reply says how it is to be sent.
func (c *response) applyAccel() (buffering bool) {
	if text, ok := c.accel("X-Accel-Limit-Rate"); ok {
		if rate, ok := nginxconf.ParseNumber(text); ok {
			c.Request.SetLimitRate(rate)
		}
	}
	if charset, ok := c.accel("X-Accel-Charset"); ok {
		c.Request.Out.WantedCharset = charset
	}
	if text, ok := c.accel("X-Accel-Buffering"); ok && c.Options.Pass.traits.Buffers {
		return httphead.EqualFold(text, "yes") || c.Options.buffering && !httphead.EqualFold(text, "no")
	}
	return c.Options.buffering
}

// pass copies a header of the reply, unless it is hidden or is about the connection.
func (c *response) pass(field httphead.Field) error {
	out, name := &c.Request.Out, field.Name
	is := func(other string) bool { return httphead.EqualFold(name, other) }
	switch {
	case aboutConnection(name), c.Options.hidden.Has(name):
		return nil
	case is("Content-Type"):
		out.SetTypeAndCharset(field.Value)
		return nil
	case is("Accept-Ranges") && c.Options.forceRanges:
		return nil
	case is("Last-Modified"):
		if seconds, ok := httpdate.Parse(field.Value); ok {
			out.LastModified = time.Unix(seconds, 0)
		}
	}
	return c.protocol.Pass(field)
}

func (c *response) passOnly(names ...string) error {
	wanted := NewNames(names)
	for _, field := range c.Reply.Headers {
		if wanted.Has(field.Name) {
			if err := c.pass(field); err != nil {
				return err
			}
		}
	}
	return nil
}

// redirect follows X-Accel-Redirect.
func (c *response) redirect(target string) httpcore.Result {
	r := c.Request
	if c.passOnly("Content-Type", "Set-Cookie", "Content-Disposition", "Cache-Control", "Expires", "Accept-Ranges") != nil {
		return httpcore.Status(500)
	}
	c.applyAccel()
	c.close(nil)
	if strings.HasPrefix(target, "@") {
		return r.RedirectNamed(target)
	}
	path, args, safe := uri.SplitInternal(target)
	if !safe {
		r.Logf(errlog.Error, `unsafe URI "%s" was detected`, target)
		return httpcore.Status(404)
	}
	if r.Method != "HEAD" {
		r.Method = "GET"
	}
	return r.Redirect(path, args)
}
