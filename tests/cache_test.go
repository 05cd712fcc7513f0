package tests

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gateway/tests/harness"
)

func cacheConfig(backend, inside string) string {
	return "status_listen 127.0.0.1:{{port_status}};" + harness.Server(`proxy_cache pages; proxy_cache_valid 200 206 1h;
		add_header X-Cache $upstream_cache_status always;
		location / { proxy_pass http://`+backend+`; `+inside+` }`, `proxy_cache_path cache keys_zone=pages:1m;`)
}

func expectCached(t *testing.T, r harness.Response, status, body string) {
	t.Helper()
	if got := r.Header.Get("X-Cache"); got != status || r.Body != body {
		t.Errorf("got %d %s %.60q, want %s %.60q", r.Status, got, r.Body, status, body)
	}
}

func cacheFiles(g *harness.Gateway) []string {
	files, _ := filepath.Glob(g.Path("cache/*"))
	return files
}

// counting answers with how many requests it has had, and the headers that the query names.
func counting() http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.URL.Query() {
			w.Header()[name] = values
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(fmt.Sprint("reply ", count.Add(1))))
	}
}

func TestCacheKeepsOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, cacheConfig(harness.StartBackend(t, counting()).Addr, `proxy_cache_bypass $http_x_fresh; proxy_no_cache $http_x_secret;`))
	expectCached(t, g.Get("/a?Etag=%22e%22", "Range: bytes=0-2"), "MISS", "rep")
	expectCached(t, g.Get("/a?Etag=%22e%22"), "HIT", "reply 1")
	expectCached(t, g.Get("/a?Etag=%22e%22", "Range: bytes=4-"), "HIT", "y 1")
	g.Get("/a?Etag=%22e%22", `If-None-Match: "e"`).Expect(304, "")
	expectCached(t, g.Get("/a?Etag=%22e%22", "X-Fresh: 1"), "BYPASS", "reply 2")
	expectCached(t, g.Get("/a?Etag=%22e%22"), "HIT", "reply 2")
	expectCached(t, g.Do("POST", "/a", ""), "", "reply 3")
	for i, user := range []string{"ann", "bob", "ann", "bob"} {
		expectCached(t, g.Get("/v?Vary=X-User&Vary=Accept", "X-User: "+user), []string{"MISS", "HIT"}[i/2], fmt.Sprint("reply ", 4+i%2))
	}
	for i, query := range []string{"Set-Cookie=a", "Cache-Control=private", "Cache-Control=no-store", "Vary=*", "X-Accel-Buffering=no"} {
		g.Get("/p?" + query)
		expectCached(t, g.Get("/p?"+query), "MISS", fmt.Sprint("reply ", 7+2*i))
	}
	g.Get("/s", "X-Secret: 1")
	expectCached(t, g.Get("/s"), "MISS", "reply 17")
	harness.Eventually(t, "the metrics", func() bool {
		m := g.Metrics()
		return m[`gateway_cache_requests_total{status="hit",zone="pages"}`] == 6 && m[`gateway_cache_entries{zone="pages"}`] == 4
	})
}

func TestCacheSurvivesAKillAndDamage(t *testing.T) {
	t.Parallel()
	half := strings.Repeat("x", 100_000)
	backend := harness.StartRawBackend(t, func(head string, _ *bufio.Reader, conn net.Conn) bool {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n"+half)
		if !strings.Contains(head, "X-Stop") {
			_, _ = io.WriteString(conn, half)
		}
		return strings.Contains(head, "X-Stop: hang")
	})
	g := harness.Start(t, cacheConfig(backend, ""))
	expectCached(t, g.Get("/whole"), "MISS", half+half)
	if _, err := g.Try("GET", "/half", "", "X-Stop: close"); err == nil {
		t.Error("half a reply passed for a whole one")
	}
	beginOn(t, g.Dial(), "GET /half HTTP/1.1\r\nHost: a\r\nX-Stop: hang\r\n\r\n")
	g.Kill()
	harness.Eventually(t, "the port to close", func() bool { return !harness.Listening(g.Addr()) })
	files := cacheFiles(g)
	if len(files) != 1 {
		t.Fatalf("the cache holds %v", files)
	}
	g.Start(cacheConfig(backend, ""))
	expectCached(t, g.Get("/whole"), "HIT", half+half)
	expectCached(t, g.Get("/half"), "MISS", half+half)
	if err := os.Truncate(files[0], 150_000); err != nil {
		t.Fatal(err)
	}
	expectCached(t, g.Get("/whole"), "MISS", half+half)
	g.Reload()
	expectCached(t, g.Get("/whole"), "HIT", half+half)
}

func TestCacheThatCannotBeWrittenCostsOnlyCaching(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, bulk()) })
	g := harness.New(t)
	g.Write(harness.ConfFile, cacheConfig(backend.Addr, ""))
	cmd := g.Command()
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 20000; exec "$@"`, "sh"}, cmd.Args...)
	g.Launch(cmd)
	reply := beginOn(t, g.Dial(), "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	if got, want := checksum(reply.Body), checksum(bulk()); got != want || len(cacheFiles(g)) != 0 {
		t.Errorf("got %s, want %s, and %v", got, want, cacheFiles(g))
	}
	g.WaitLog("an upstream response could not be saved")
}

func TestCacheFillsWhateverTheClientDoes(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, bulk()) })
	g := harness.Start(t, cacheConfig(backend.Addr, "proxy_max_temp_file_size 0;"))
	slow, gone := beginOn(t, g.Dial(), "GET /slow HTTP/1.1\r\nHost: a\r\n\r\n"), g.Dial()
	beginOn(t, gone, "GET /gone HTTP/1.1\r\nHost: a\r\n\r\n")
	_ = gone.Close()
	g.Do("HEAD", "/head", "").Expect(200, "")
	harness.Eventually(t, "three entries", func() bool { return g.Metrics()[`gateway_cache_entries{zone="pages"}`] == 3 })
	want := checksum(bulk())
	for _, body := range []io.Reader{slow.Body, strings.NewReader(g.Get("/gone").Body), strings.NewReader(g.Get("/head").Body)} {
		if got := checksum(body); got != want || backend.Requests.Load() != 3 {
			t.Errorf("got %s, want %s, after %d requests", got, want, backend.Requests.Load())
		}
	}
}

func TestCacheLockSendsOneRequest(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		<-release
		_, _ = io.WriteString(w, "once")
	})
	g := harness.Start(t, cacheConfig(backend.Addr, `proxy_cache_lock on; proxy_cache_lock_timeout 1m; proxy_cache_lock_age 1m;
		access_by_lua_block { ngx.log(ngx.NOTICE, "arrived") }`))
	var clients sync.WaitGroup
	for range 10 {
		clients.Go(func() {
			if r, err := g.Try("GET", "/", ""); err != nil || r.Body != "once" {
				t.Error(r.Body, err)
			}
		})
	}
	harness.Eventually(t, "every request", func() bool { return g.CountLog("arrived") == 10 })
	close(release)
	clients.Wait()
	if n := backend.Requests.Load(); n != 1 {
		t.Errorf("%d requests", n)
	}
}

func TestExpiredEntries(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		switch r.Header.Get("X-Do") {
		case "":
			w.Header().Set("X-Accel-Expires", "@1")
			_, _ = io.WriteString(w, "old")
		case "fail":
			w.WriteHeader(503)
		case "reset":
			panic(http.ErrAbortHandler)
		case "confirm":
			w.Header().Set("Cache-Control", "max-age=3600")
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("not asked to revalidate"))
		case "wait":
			<-release
			_, _ = io.WriteString(w, "new "+r.URL.Path)
		}
	})
	g := harness.Start(t, cacheConfig(backend.Addr, `proxy_cache_revalidate on; proxy_cache_use_stale error http_503;
		location ~ ^/later/(.*) {
			proxy_cache_use_stale updating; proxy_cache_background_update on;
			header_filter_by_lua_block { ngx.ctx.seen = ngx.var.uri }
			proxy_pass http://`+backend.Addr+`/$1;
		}`))
	expectCached(t, g.Get("/"), "MISS", "old")
	expectCached(t, g.Get("/"), "EXPIRED", "old")
	expectCached(t, g.Get("/", "X-Do: fail"), "STALE", "old")
	expectCached(t, g.Get("/", "X-Do: reset"), "STALE", "old")
	expectCached(t, g.Get("/", "X-Do: confirm"), "REVALIDATED", "old")
	expectCached(t, g.Get("/"), "HIT", "old")

	expectCached(t, g.Get("/later/x"), "MISS", "old")
	expectCached(t, g.Get("/later/x", "X-Do: wait"), "STALE", "old")
	expectCached(t, g.Get("/later/x"), "UPDATING", "old")
	g.Reload()
	close(release)
	harness.Eventually(t, "the update", func() bool { return g.Get("/later/x").Body == "new /x" })
}

func TestSlices(t *testing.T) {
	t.Parallel()
	file := strings.Repeat("0123456789", 10)
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/changing" {
			w.Header().Set("ETag", `"`+r.Header.Get("Range")+`"`)
		}
		http.ServeContent(w, r, "a.html", time.Time{}, strings.NewReader(file))
	})
	g := harness.Start(t, cacheConfig(backend.Addr, `slice 16; proxy_cache_key $uri$slice_range; proxy_set_header Range $slice_range;
		location /filtered { sub_filter 56 -; sub_filter_once off; proxy_pass http://`+backend.Addr+`; }`))
	g.Get("/", "Range: bytes=30-33").Expect(206, "0123")
	g.Get("/", "Range: bytes=-3").Expect(206, "789")
	if n := backend.Requests.Load(); n != 4 {
		t.Errorf("%d slices were fetched", n)
	}
	g.Get("/").Expect(200, file)
	if n := backend.Requests.Load(); n != 7 {
		t.Errorf("%d slices were fetched", n)
	}
	// The filter withdraws the range, so the whole is due though a later slice came first.
	g.Get("/filtered", "Range: bytes=50-").Expect(200, strings.ReplaceAll(file, "56", "-"))
	if r, err := g.Try("GET", "/changing", ""); err == nil {
		t.Errorf("slices of two files were joined: %q", r.Body)
	}
}

func TestProxyStore(t *testing.T) {
	t.Parallel()
	modified := time.Unix(1e9, 0)
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", modified, bytes.NewReader([]byte("stored")))
	})
	g := harness.Start(t, harness.Server(`location / {
		proxy_store {{prefix}}/copy/$arg_to; proxy_store_access user:rw group:r; proxy_pass http://`+backend.Addr+`; }`))
	g.Get("/?to=part", "Range: bytes=0-1").Expect(206, "st")
	g.Do("HEAD", "/?to=head", "").Expect(200, "")
	g.Get("/?to=../escaped").Expect(200, "stored")
	g.Get("/?to=a/b").Expect(200, "stored")
	info, err := os.Stat(g.Path("copy/a/b"))
	if err != nil || info.Mode() != 0o640 || !info.ModTime().Equal(modified) || g.Read("copy/a/b") != "stored" {
		t.Errorf("got %v, %v", info, err)
	}
	if files, _ := filepath.Glob(g.Path("copy/*")); len(files) != 1 || g.Read("escaped") != "" {
		t.Errorf("also stored: %v", files)
	}
}

func TestProxyStoreClimbsOnlyAsConfigured(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("stored")) })
	pass := "proxy_pass http://" + backend.Addr + ";"
	g := harness.Start(t, harness.Server(`root up/../site;
		location /path { proxy_store up/../copy/$arg_to; `+pass+` }
		location /other { proxy_store other/$arg_to; `+pass+` }
		location /named { proxy_store $document_root/$arg_to; `+pass+` }
		location /root { root hosts/$arg_to; proxy_store on; `+pass+` }`))
	if err := os.Mkdir(g.Path("up"), 0o755); err != nil {
		t.Fatal(err)
	}
	for uri, file := range map[string]string{"/path": "copy/a", "/other": "other/a", "/named": "site/a", "/root": "hosts/a/root"} {
		g.Get(uri+"?to=a").Expect(200, "stored")
		g.Get(uri+"?to=../escaped").Expect(200, "stored")
		if g.Read(file) != "stored" {
			t.Errorf("%s was not stored", uri)
		}
		if _, err := os.Stat(g.Path("escaped")); err == nil {
			t.Fatalf("%s led out of its folder", uri)
		}
	}
}
