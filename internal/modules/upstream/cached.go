package upstream

import (
	"strconv"
	"strings"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/conditional"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/cache"
)

// runCached is Run for a block that has a cache.
func (c *Call) runCached() httpcore.Result {
	o, k := &c.Options.cache, &c.cache
	if found, result := c.lookUp(); found {
		return c.respondFromEntry()
	} else if result != httpcore.Next {
		return result
	}
	source, result := c.Fetch()
	if k.status == expired && c.mayUseStale(source != nil) {
		c.fetch.finishTry()
		k.status = stale
		return c.respondFromEntry()
	}
	if source == nil {
		if result == httpcore.Status(502) || result == httpcore.Status(504) {
			c.cacheStatus(int(result))
		}
		return result
	}
	if k.zone != nil {
		k.verdict = c.Options.judge(c.Reply.Headers, k.zone.Now())
	}
	if k.status == expired && o.revalidate && c.Reply.Status == 304 && k.storable {
		c.fetch.finishTry()
		c.renewEntry()
		return c.respondFromEntry()
	}
	k.closeEntry()
	if k.verdict.refused {
		c.forgoCaching()
	}
	return c.Respond(source)
}

// mayUseStale applies *_cache_use_stale and stale-if-error to the outcome of Fetch.
func (c *Call) mayUseStale(answered bool) bool {
	allowed, entry := c.Options.cache.useStale, c.cache.entry
	if answered {
		return allowed&failureOfStatus(c.Reply.Status) != 0
	}
	failed := c.fetch.failed
	return failed != 0 && (allowed&failed != 0 || entry.Until+entry.IfError >= c.cache.zone.Now())
}

// freshness is the life of a reply with the status, by its headers or else by *_cache_valid.
func (c *Call) freshness(status int) cache.Freshness {
	f := c.cache.verdict.Freshness
	if f.Until == 0 {
		f.Until = c.Options.cache.validUntil(status, c.cache.zone.Now())
	}
	return f
}

// cacheStatus remembers a status that the gateway answers with its own page.
func (c *Call) cacheStatus(status int) {
	if k := &c.cache; k.storable && k.status != bypassed {
		if until := c.freshness(status).Until; until != 0 {
			k.zone.Refuse(k.name, status, until)
		}
	}
}

// renewEntry takes the entry's new life from the 304, or else from its own headers.
func (c *Call) renewEntry() {
	k := &c.cache
	k.status = revalidated
	c.Reply.decode(k.entry.Head)
	if k.verdict.Until == 0 {
		k.verdict = c.Options.judge(c.Reply.Headers, k.zone.Now())
	}
	if f := c.freshness(c.Reply.Status); f.Until != 0 {
		if err := k.entry.Renew(f); err != nil {
			c.Request.Logf(errlog.Crit, "%v", err)
		}
	}
}

// forgoCaching is for a reply that will not be stored, and so is of use only to its client.
func (c *Call) forgoCaching() {
	k := &c.cache
	k.unlock()
	if k.storable {
		k.storable = false
		c.Request.Unwatch(c)
		c.Request.Watch(c, c.heedsClient())
	}
}

func (c *Call) respondFromEntry() httpcore.Result {
	r, entry := c.Request, c.cache.entry
	c.cache.unlock()
	c.cache.entry = nil // a header filter may end the call
	defer entry.Close()
	c.Reply.decode(entry.Head)
	if c.response.prepareHead(true) != nil {
		return httpcore.Status(500)
	}
	c.response.applyAccel()
	body, whole := entry.Body()
	if !whole || r.Out.AllowRanges && r.Headers.Has("Range") {
		return httpcore.Outcome(conditional.Send(r, entry, entry.Size))
	}
	if err := r.SendHeader(); err != nil || r.HeaderOnly() {
		return httpcore.Outcome(err)
	}
	return httpcore.Outcome(r.Write(body, httpcore.Last))
}

// encode gives the head as entries hold it: the status, the length and the status line, and
// then the header lines. This is part of the file format.
func (reply *Reply) encode() string {
	head := append(strconv.AppendInt(make([]byte, 0, 512), int64(reply.Status), 10), ' ')
	head = append(strconv.AppendInt(head, reply.ContentLength, 10), ' ')
	head = append(append(head, reply.StatusLine...), '\n')
	for _, field := range reply.Headers {
		head = http1.AppendField(head, field.Name, field.Value)
	}
	return string(head)
}

// decode undoes encode. The entry's checksum vouches for the text.
func (reply *Reply) decode(head string) {
	reply.reset()
	line, fields, _ := strings.Cut(head, "\n")
	status, line, _ := strings.Cut(line, " ")
	length, line, _ := strings.Cut(line, " ")
	reply.Status, _ = strconv.Atoi(status)
	reply.ContentLength, _ = strconv.ParseInt(length, 10, 64)
	reply.StatusLine = line
	http1.ParseFields(&reply.Headers, fields)
}

// validatorsOf returns the conditions under which a stored reply is still good.
func validatorsOf(head string) (conditions httphead.Fields) {
	var reply Reply
	reply.decode(head)
	if reply.Status != 200 && reply.Status != 206 {
		return nil
	}
	if date, ok := httpdate.Parse(reply.Headers.Get("Last-Modified")); ok {
		conditions.Add("If-Modified-Since", httpdate.Format(date))
	}
	if tag := reply.Headers.Get("ETag"); tag != "" {
		conditions.Add("If-None-Match", tag)
	}
	return conditions
}
