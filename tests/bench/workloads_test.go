package bench

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	only     = flag.String("only", "", "a regular expression for the names of the workloads to run")
	users    = flag.Int("users", 32, "concurrent users of each server")
	duration = flag.Duration("duration", 1500*time.Millisecond, "the length of a round")
)

type workload struct {
	name, title string
	client      client
	// weight is the number of rounds that it gets in the compiler's profile.
	weight int
}

const logLine = "203.0.113.7 GET /api/v2/orders/a81f3 200 1532 Mozilla/5.0 (X11; Linux x86_64) Python-urllib/3.11"

var order = `{"id":"a81f3","customer":{"name":"Ada","tags":["new","priority"],"active":true},"items":[` +
	strings.Repeat(`{"sku":"item-0042","title":"A \"quoted\" title","count":3,"price":12.5},`, 12) +
	`{"sku":"last","count":1,"price":50}]}`

var workloads = []workload{
	{"hello", "Lua hello", keepAlive(get("/hello", "bench", ""), "hello\n"), 1},
	{"json", "JSON decode and encode, 1 KB", keepAlive(post("/json", order), fmt.Sprintln(500, len(order))), 1},
	{"dict", "Shared dictionary, 21 calls", keepAlive(get("/dict", "bench", ""), "55\n"), 1},
	{"regex", "Regex match, find and gsub", keepAlive(get("/regex", "bench", "X-Line: "+logLine+"\r\n"),
		"203.0.113.7 orders 79 #.#.#.# GET /api/v#/orders/a#f# # # Mozilla/#.# (X#; Linux x#_#) Python-urllib/#.#\n"), 1},
	{"redis", "Redis GET", keepAlive(get("/redis", "bench", ""), "hello from Redis\n"), 2},
	{"routed", "Routing in Lua, with an access log", each(routedClient), 10},
	{"proxy-small", "Proxy, 1 KB reply", keepAlive(get("/files/small", "bench", ""), smallFile), 2},
	{"proxy-large", "Proxy, 1 MB reply", keepAlive(get("/files/large", "bench", ""), largeFile), 1},
	{"cache-hit", "Cache hit, 1 KB", keepAlive(get("/cached/small", "bench", ""), smallFile), 1},
	{"fastcgi", "FastCGI, 1 KB reply", keepAlive(get("/app/index.php/a?b=c", "bench", ""), smallFile), 1},
	{"tls-large", "Proxy, 1 MB reply over TLS", each(secureDownloadClient), 1},
	{"tls-handshake", "TLS 1.3 handshake and one request", each(handshakeClient), 1},
	{"http2", "Proxy, 1 KB reply over HTTP/2", multiplexed(http2Client), 1},
	{"grpc", "gRPC unary call", multiplexed(grpcClient), 2},
	{"websocket", "WebSocket echo, proxied", each(websocketClient), 1},
	{"stream", "TCP stream, 1 KB reply", throughStream("/small", smallFile), 1},
	{"stream-large", "TCP stream, 1 MB reply", throughStream("/large", largeFile), 1},
	{"client", "HTTP call from Lua, 1 KB reply", keepAlive(get("/client", "bench", ""), fmt.Sprintln(200, len(smallFile))), 1},
	{"compute", "Pure Lua: primes below 10,000", keepAlive(get("/compute", "bench", ""), "1229\n"), 1},
}

// engineWorkloads are measured with http1_engine fasthttp.
var engineWorkloads = []workload{
	{"engine-hello", "Lua hello, on the fasthttp engine", keepAlive(get("/hello", "bench", ""), "hello\n"), 0},
	{"engine-proxy", "Proxy, 1 KB reply, on the fasthttp engine", keepAlive(get("/files/small", "bench", ""), smallFile), 0},
}

func chosen(t testing.TB, name string) bool {
	matched, err := regexp.MatchString(*only, name)
	must(t, err)
	return matched
}

// load repeats every user's operation for a while, at least once, and counts them.
func load(users []operation, length time.Duration) (int64, error) {
	var done atomic.Int64
	var running sync.WaitGroup
	failures, end := make([]error, len(users)), time.Now().Add(length)
	for i, operate := range users {
		running.Go(func() {
			for more := true; more; more = failures[i] == nil && time.Now().Before(end) {
				failures[i] = operate()
				done.Add(1)
			}
		})
	}
	running.Wait()
	return done.Load(), errors.Join(failures...)
}

func TestWorkloadsGetTheirAnswers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, startBackends(t))
	for _, w := range workloads {
		if _, err := load(w.client(t, g, 2), 0); err != nil {
			t.Errorf("%s: %v", w.name, err)
		}
	}
}
