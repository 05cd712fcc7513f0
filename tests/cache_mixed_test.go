package tests

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"gateway/tests/harness"
)

// A verdict that is cached for auth_request must be renewed by the question that it answered.
func TestBackgroundUpdateAsksWhatTheSubrequestAsked(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"method": "$request_method", "stored": "$asked", "length": "$content_length$request_length"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var revoked atomic.Bool
			backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Accel-Expires", "@1") // stale at once
				if revoked.Load() && r.Header.Get("X-Method") == "DELETE" {
					w.WriteHeader(403)
				}
			})
			g := harness.Start(t, harness.Server(`
				location / { set $asked $request_method; auth_request /auth; content_by_lua_block { ngx.print("done") } }
				location /auth {
					proxy_pass http://`+backend.Addr+`; proxy_set_header X-Method $request_method;
					proxy_cache verdicts; proxy_cache_key `+key+`; proxy_cache_use_stale updating; proxy_cache_background_update on;
				}`, `proxy_cache_path cache keys_zone=verdicts:1m;`))
			g.Do("DELETE", "/", "").Expect(200, "done")
			revoked.Store(true)
			harness.Eventually(t, "the refusal", func() bool { return g.Do("DELETE", "/", "").Status == 403 })
		})
	}
}

func TestPostActionIsNotCached(t *testing.T) {
	t.Parallel()
	var actions atomic.Int64
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, actions.Add(1)) })
	g := harness.Start(t, cacheConfig(backend.Addr, `location /file { post_action /count; return 200 file; }`))
	// A connection's next request waits for the action.
	g.Raw("GET /file HTTP/1.1\r\nHost: a\r\n\r\nGET /file HTTP/1.0\r\n\r\n")
	harness.Eventually(t, "an action for each request", func() bool { return actions.Load() == 2 })
}
