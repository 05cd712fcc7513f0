package upstream

import (
	"errors"
	"io"

	"gateway/internal/config"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/cache"
)

// saver is a Source that copies the body to a file as it is read, and commits that once it is whole.
type saver struct {
	Source
	reply *Reply
	draft *cache.Draft
	// length is what the body must come to, or -1.
	length int64
	// forHead means that the upstream was sent a HEAD, and so may leave the body out.
	forHead bool
	lock    *cache.Lock
	// over is set when nothing more is to be saved, and err if the disk is to blame.
	over bool
	err  error
	// intact holds while all that has been read is in the draft.
	intact bool
}

// ReadBody implements Source.
func (s *saver) ReadBody(buf []byte) ([]byte, error) {
	data, err := s.Source.ReadBody(buf)
	if s.over {
		return data, err
	}
	if len(data) > 0 {
		s.err = s.draft.Write(data)
		s.intact = s.err == nil
	}
	if d := s.draft; s.intact && errors.Is(err, io.EOF) && !s.reply.Unconfirmed {
		d.HeadOnly = s.forHead && d.Size == 0 && s.length != 0
		if d.HeadOnly || s.length < 0 || s.length == d.Size {
			s.err = d.Commit()
		}
	}
	if err != nil || !s.intact {
		s.over = true
		s.lock.Release()
	}
	return data, err
}

// startSaving decides, once the head has been sent, whether the body goes to a file as well.
func (c *response) startSaving(buffering bool) {
	s := saver{Source: c.source, reply: &c.Reply, length: c.Reply.ContentLength, lock: c.cache.lock, intact: true}
	var err error
	switch {
	case !buffering, c.Request.InPostAction(): // a cached action would not be run again
	case c.cache.storable:
		s.draft, err = c.createEntry(&s)
	case c.Options.store.on && c.Reply.Status == 200 && c.Request.Method != "HEAD":
		s.draft, err = c.Options.store.create(c.Request, &c.Reply)
	}
	if err != nil || s.draft == nil {
		c.reportUnsaved(err)
		c.forgoCaching()
		return
	}
	c.saver = new(saver)
	*c.saver = s
	c.source = c.saver
}

// createEntry returns nil for a reply that is not to be cached.
func (c *response) createEntry(s *saver) (*cache.Draft, error) {
	r, k, reply := c.Request, &c.cache, &c.Reply
	meta := cache.Meta{Freshness: c.freshness(reply.Status), Vary: k.verdict.vary}
	if meta.Until == 0 || config.AnyTrue(r, c.Options.cache.noCache...) {
		return nil, nil
	}
	if reply.Status == 204 || reply.Status == 304 {
		s.length = -1
	}
	meta.Head, s.forHead = reply.encode(), r.Method == "HEAD" && !c.HeadAsGet
	if meta.Vary != "" {
		meta.Variant = variantOf(k.main, meta.Vary, r.Headers)
	}
	if meta.Variant != k.name {
		k.name = k.main // what was found there no longer describes the replies
	}
	return k.zone.Create(k.name, k.key, &meta)
}

// reportUnsaved logs a failure of the disk, which costs nothing but the saving.
func (c *response) reportUnsaved(err error) {
	if err == nil {
		return
	}
	c.Request.Logf(errlog.Crit, "an upstream response could not be saved: %v", err)
	if zone := c.cache.zone; zone != nil {
		zone.WriteErrors.Add(1)
	}
}

// saveRest reads what the client did not take of a body that is being saved.
func (c *response) saveRest() {
	if c.saver == nil || c.source == nil {
		return
	}
	if c.spool != nil {
		c.spool.abandon()
		c.close(c.spool.err)
		return
	}
	var err error
	for err == nil && !c.saver.over {
		var data []byte
		data, err = c.source.ReadBody(c.Buffer())
		if len(data) == 0 && err == nil && !c.source.Buffered() {
			err = CutShort(c.source.Wait())
		}
	}
	c.close(err)
}

// stopSaving must come after stopSpool, which may be reading the draft.
func (c *response) stopSaving() {
	if s := c.saver; s != nil {
		c.saver = nil
		s.draft.Close()
		c.reportUnsaved(s.err)
	}
}
