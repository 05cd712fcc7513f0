package upstream

import (
	"strconv"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/upstream/peers"
)

func variables() config.Variables[*httpcore.Request] {
	return append(peers.Variables(triesOf), config.Variables[*httpcore.Request]{
		peers.Variable("upstream_status", triesOf, func(dst []byte, t *peers.Try) []byte {
			if t.Status == 0 {
				return append(dst, '-')
			}
			return strconv.AppendInt(dst, int64(t.Status), 10)
		}),
		peers.Variable("upstream_header_time", triesOf, func(dst []byte, t *peers.Try) []byte { return peers.AppendTime(dst, t.Header) }),
		peers.Variable("upstream_response_time", triesOf, func(dst []byte, t *peers.Try) []byte { return peers.AppendTime(dst, t.Response) }),
		peers.Variable("upstream_response_length", triesOf, func(dst []byte, t *peers.Try) []byte { return strconv.AppendInt(dst, t.Length, 10) }),
		ofReply("upstream_http_", func(reply *Reply, name string) (string, bool) { return reply.Headers.Variable(name) }),
		ofReply("upstream_trailer_", func(reply *Reply, name string) (string, bool) { return reply.Trailers.Variable(name) }),
		ofReply("upstream_cookie_", func(reply *Reply, name string) (string, bool) {
			return reply.Headers.SetCookie(name)
		}),
		ofCache("upstream_cache_status", func(k *caching) string { return CacheStatuses[k.status] }),
		ofCache("upstream_cache_last_modified", func(k *caching) string { return k.validators.Get("If-Modified-Since") }),
		ofCache("upstream_cache_etag", func(k *caching) string { return k.validators.Get("If-None-Match") }),
	}...)
}

func triesOf(r *httpcore.Request) *peers.Tries {
	if c := calls.Get(r); c != nil {
		return &c.Tries
	}
	return nil
}

func ofCache(name string, get func(*caching) string) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: name, Get: func(r *httpcore.Request) (value string, found bool) {
		if c := calls.Get(r); c != nil {
			value = get(&c.cache)
		}
		return value, value != ""
	}}
}

func ofReply(prefix string, find func(reply *Reply, name string) (string, bool)) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: prefix, Prefix: func(r *httpcore.Request, name string) (string, bool) {
		if c := calls.Get(r); c != nil {
			return find(&c.Reply, name)
		}
		return "", false
	}}
}
