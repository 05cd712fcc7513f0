package bench

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

var growths = []growth{
	{"servers-load", "Server, in a reload", 100, reloadOf(manyServers)},
	{"servers", "Request, among servers", 100, requestAmong(manyServers)},
	{"locations-load", "Location, in a reload", 100, reloadOf(manyLocations)},
	{"locations", "Request, among locations", 100, requestAmong(manyLocations)},
	{"keys", "Dictionary key: set, get, list, delete", 10_000, dictionaryKeys},
	{"evictions", "Set in a dictionary full of keys", 10_000, dictionaryEvictions},
	{"timers", "Pending timer: set and run", 1000, pendingTimers},
	{"names", "Connect, among resolved names", 100, manyNames},
	{"waiting", "Request waiting on Redis", 50, waitingOnRedis},
	{"streams", "Exchange, among open TCP streams", 100, openStreams},
	{"upload", "MB of a proxied request body", 10, largeUpload},
	{"download", "MB of a proxied reply", 10, largeDownload},
	{"cached", "Cached entry: stored, then found", 1000, cachedEntries},
	{"headers", "Request header: proxied, then read in Lua", 100, manyHeaders},
	{"lookups", "Request header found and set by name", 100, headersByName},
	{"reply-headers", "Reply header: set in Lua, then proxied", 100, manyReplyHeaders},
	{"arguments", "Argument: decode and encode in Lua", 100, manyArguments},
}

// numbered repeats a text, with # standing for 0, 1, 2 and so on.
func numbered(size int, text string) string {
	var all strings.Builder
	for i := range size {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
	}
	return all.String()
}

// Both of these answer N to /pN/x on the host sN.test.
func manyServers(size int) string {
	return numbered(size, `server { listen 127.0.0.1:{{port}}; server_name s#.test *.s#.test;
		location / { content_by_lua_block { ngx.print("#") } } }`+"\n")
}

func manyLocations(size int) string {
	return "server { listen 127.0.0.1:{{port}};\n" +
		numbered(size, `location /p#/ { set $v "#"; content_by_lua_block { ngx.print(ngx.var.v) } }`+"\n") + "}"
}

func reloadOf(config func(int) string) func(testing.TB, int) sample {
	return func(t testing.TB, size int) sample {
		g, times := startLarge(t, config(size)), repeats(size, 2000)
		return costOf(t, g, size*times, func() {
			for range times {
				g.Reload()
			}
		})
	}
}

func requestAmong(config func(int) string) func(testing.TB, int) sample {
	return func(t testing.TB, size int) sample {
		const users, times = 20, 500
		g := startLarge(t, config(size))
		var operations []operation
		for user := range users {
			n := strconv.Itoa(user * size / users)
			operations = append(operations, exchange(dial(t, g.Addr()), get("/p"+n+"/x", "s"+n+".test", ""), []byte(n)))
		}
		return costOf(t, g, users*times, func() {
			for range times {
				_, err := load(operations, 0)
				must(t, err)
			}
		})
	}
}

// requests sends one request many times, after a first that is not measured.
func requests(t testing.TB, g *harness.Gateway, size, total int, request []byte, want string) sample {
	operate, times := exchange(dial(t, g.Addr()), request, []byte(want)), repeats(size, total)
	must(t, operate())
	return costOf(t, g, size*times, func() {
		for range times {
			must(t, operate())
		}
	})
}

func sized(size int) []byte { return get("/?n="+strconv.Itoa(size), "bench", "") }

func dictionaryKeys(t testing.TB, size int) sample {
	g := startScript(t, fmt.Sprintf("lua_shared_dict d %dk;", size/4), `
		local d, n, found = ngx.shared.d, tonumber(ngx.var.arg_n), 0
		for i = 1, n do assert(d:safe_set("key:" .. i, i, 600)) end
		for i = 1, n do found = found + (d:get("key:" .. i) == i and 1 or 0) end
		for _, key in ipairs(d:get_keys(0)) do d:delete(key) end
		ngx.print(found, " ", #d:get_keys(0))`)
	return requests(t, g, size, 200_000, sized(size), strconv.Itoa(size)+" 0")
}

func dictionaryEvictions(t testing.TB, size int) sample {
	// A key of this kind takes 128 bytes, so the first request fills the dictionary.
	g := startScript(t, fmt.Sprintf("lua_shared_dict d %dk;", size/8), `
		local d, n, evicted = ngx.shared.d, tonumber(ngx.var.arg_n), false
		local prefix = ngx.var.connection_requests .. ":"
		for i = 1, n do evicted = select(3, assert(d:set(prefix .. i, i))) or evicted end
		ngx.print(evicted)`)
	return requests(t, g, size+size/4, 200_000, sized(size+size/4), "true")
}

func pendingTimers(t testing.TB, size int) sample {
	g := startScript(t, "lua_max_pending_timers 10000000; lua_max_running_timers 10000000;", `
		local n, ran = tonumber(ngx.var.arg_n), 0
		local function run() ran = ran + 1 end
		for i = 1, n do assert(ngx.timer.at(0.05 + i * 7919 % 100 / 1000, run)) end
		local pending = ngx.timer.pending_count()
		while ran < n do ngx.sleep(0.05) end
		ngx.print(pending)`)
	return requests(t, g, size, 10_000, sized(size), strconv.Itoa(size))
}

func manyNames(t testing.TB, size int) sample {
	names, redis := dnstest.Start(t), harness.StartRedis(t, "--maxclients", strconv.Itoa(size+100))
	for i := range size {
		names.Set(fmt.Sprintf("n%d.test", i+1), "127.0.0.1")
	}
	g := startScript(t, fmt.Sprintf("resolver %s ipv6=off;", names.Addr), fmt.Sprintf(`
		for i = 1, tonumber(ngx.var.arg_n) do
			local socket = ngx.socket.tcp()
			assert(socket:connect("n" .. i .. ".test", %d))
			assert(socket:setkeepalive())
		end
		ngx.print("connected")`, redis.Port))
	return requests(t, g, size, 100_000, sized(size), "connected")
}

func waitingOnRedis(t testing.TB, size int) sample {
	redis := harness.StartRedis(t, "--maxclients", strconv.Itoa(size+100), "--tcp-backlog", "4096")
	g := startScript(t, "", fmt.Sprintf(`
		local client = require("resty.redis"):new()
		assert(client:connect("127.0.0.1", %d))
		ngx.print(assert(client:blpop("jobs", 0))[2])
		assert(client:set_keepalive(60000, %d))`, redis.Port, size))
	var users []operation
	jobs := make([]string, size)
	for i := range size {
		users, jobs[i] = append(users, exchange(dial(t, g.Addr()), get("/", "bench", ""), []byte("job"))), "job"
	}
	wave := func() {
		answered := make(chan error, 1)
		go func() {
			_, err := load(users, 0)
			answered <- err
		}()
		harness.Eventually(t, "every request to wait", func() bool {
			return redis.Client.InfoMap(t.Context(), "clients").Item("Clients", "blocked_clients") == strconv.Itoa(size)
		})
		must(t, redis.Client.RPush(t.Context(), "jobs", jobs).Err())
		must(t, <-answered)
	}
	wave() // to fill the pool
	times := repeats(size, 5000)
	return costOf(t, g, size*times, func() {
		for range times {
			wave()
		}
	})
}

func megabytes(count int) io.Reader {
	parts := make([]io.Reader, count)
	for i := range parts {
		parts[i] = bytes.NewReader(largeFile)
	}
	return io.MultiReader(parts...)
}

func digest(body io.Reader) string {
	hash := md5.New()
	size, err := io.Copy(hash, body)
	return fmt.Sprintf("%d %x %v", size, hash.Sum(nil), err)
}

func transfers(t testing.TB, size int, handler http.HandlerFunc, transfer func(*harness.Gateway) string) sample {
	g := startLarge(t, "server { listen 127.0.0.1:{{port}}; location / { proxy_pass http://"+harness.StartBackend(t, handler).Addr+"; } }")
	want, times := digest(megabytes(size)), repeats(size, 100)
	return costOf(t, g, size*times, func() {
		for range times {
			if got := transfer(g); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func largeUpload(t testing.TB, size int) sample {
	handler := func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Digest", digest(r.Body)) }
	return transfers(t, size, handler, func(g *harness.Gateway) string {
		reply, err := g.Client.Post(g.URL("/"), "application/octet-stream", megabytes(size))
		must(t, err)
		must(t, reply.Body.Close())
		return reply.Header.Get("Digest")
	})
}

func largeDownload(t testing.TB, size int) sample {
	handler := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, megabytes(size)) } // the digest shows a failure
	return transfers(t, size, handler, func(g *harness.Gateway) string {
		reply, err := g.Client.Get(g.URL("/"))
		must(t, err)
		defer func() { _ = reply.Body.Close() }()
		return digest(reply.Body)
	})
}

func manyHeaders(t testing.TB, size int) sample {
	g := startLarge(t, `server { listen 127.0.0.1:{{port}};
		location / { proxy_pass http://127.0.0.1:{{port}}/origin; }
		location /origin { content_by_lua_block {
			local count = 0
			for name in pairs(ngx.req.get_headers(0)) do count = count + (name:sub(1, 2) == "x-" and 1 or 0) end
			ngx.print(count)
		} } }`)
	return requests(t, g, size, 100_000, get("/", "bench", numbered(size, "X-H#: #\r\n")), strconv.Itoa(size))
}

func headersByName(t testing.TB, size int) sample {
	g := startScript(t, "", `
		local count = 0
		for name, value in pairs(ngx.req.get_headers(0)) do
			if name:sub(1, 2) == "x-" and ngx.var["http_x_" .. name:sub(3)] == value then
				ngx.req.set_header(name, "seen")
				count = count + 1
			end
		end
		ngx.print(count)`)
	return requests(t, g, size, 30_000, get("/", "bench", numbered(size, "X-H#: #\r\n")), strconv.Itoa(size))
}

func manyReplyHeaders(t testing.TB, size int) sample {
	g := startLarge(t, `server { listen 127.0.0.1:{{port}};
		location /origin { content_by_lua_block { for i = 1, tonumber(ngx.var.arg_n) do ngx.header["X-H" .. i] = i end } }
		location /proxied { proxy_buffer_size 1m; proxy_buffers 4 1m; proxy_pass http://127.0.0.1:{{port}}/origin; }
		location / { content_by_lua_block {
			local count = 0
			for name in pairs(ngx.location.capture("/proxied?" .. ngx.var.args).header) do
				count = count + (name:sub(1, 2) == "X-" and 1 or 0)
			end
			ngx.print(count)
		} } }`)
	return requests(t, g, size, 30_000, sized(size), strconv.Itoa(size))
}

func manyArguments(t testing.TB, size int) sample {
	g := startScript(t, "", `
		local args = ngx.req.get_uri_args(0)
		ngx.req.set_uri_args(args)
		ngx.print(#args.same, " ", #ngx.var.args)`)
	query := numbered(size/2, "a#=#&same=#&") + "last=1"
	return requests(t, g, size, 100_000, get("/?"+query, "bench", ""), fmt.Sprint(size/2, len(query)))
}
