package gzip

import (
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/compressor"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
)

// proxiedRules is the set of gzip_proxied's words.
type proxiedRules uint16

const (
	proxiedOff proxiedRules = 1 << iota
	proxiedExpired
	proxiedNoCache
	proxiedNoStore
	proxiedPrivate
	proxiedNoLastModified
	proxiedNoETag
	proxiedAuth
	proxiedAny
)

func setProxied(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.proxied = 0
	}
	for i := range n.Args {
		bit, err := n.Choice(i, "off", "expired", "no-cache", "no-store", "private", "no_last_modified", "no_etag", "auth", "any")
		if err != nil {
			return err
		}
		c.proxied |= 1 << bit
	}
	return nil
}

func (c *settings) accepted(r *httpcore.Request) bool {
	oldest := [...]httpcore.Protocol{httpcore.HTTP10, httpcore.HTTP11}[c.version]
	if r.IsSubrequest() || r.Version < oldest || !compressor.Offers(r.Headers.Get("Accept-Encoding"), "gzip") ||
		r.Headers.Has("Via") && !c.proxied.allow(r) {
		return false
	}
	agent, ok := r.Headers.Lookup("User-Agent")
	if !ok {
		return true
	}
	for _, pattern := range c.disabled {
		if matched, err := pattern.Match(agent); matched || err != nil {
			return false
		}
	}
	return !c.oldMSIE || !httpcore.IsOldMSIE(agent)
}

// allow judges a request that came through a proxy. The first of the response's
// Expires and Cache-Control decides, as in nginx.
func (rules proxiedRules) allow(r *httpcore.Request) bool {
	out := &r.Out
	switch {
	case rules&proxiedOff != 0:
		return false
	case rules&proxiedAny != 0, rules&proxiedAuth != 0 && r.Headers.Has("Authorization"):
		return true
	}
	if text, ok := out.Headers.Lookup("Expires"); ok {
		date, dated := httpdate.Parse(out.Headers.Get("Date"))
		if !dated {
			date = time.Now().Unix()
		}
		expires, valid := httpdate.Parse(text)
		return rules&proxiedExpired != 0 && valid && expires < date
	}
	if control, ok := out.Headers.Join("Cache-Control", ","); ok {
		return rules&proxiedNoCache != 0 && httphead.ContainsFold(control, "no-cache") ||
			rules&proxiedNoStore != 0 && httphead.ContainsFold(control, "no-store") ||
			rules&proxiedPrivate != 0 && httphead.ContainsFold(control, "private")
	}
	return (rules&proxiedNoLastModified == 0 || !out.Headers.Has("Last-Modified")) &&
		(rules&proxiedNoETag == 0 || !out.Headers.Has("ETag"))
}
