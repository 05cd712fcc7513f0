package bench

import (
	"testing"

	"gateway/tests/harness"
)

// throughStream repeats an HTTP request on a TCP stream, which the server only relays.
func throughStream(path string, want []byte) client {
	return each(func(t testing.TB, server *harness.Gateway, _ int) operation {
		return exchange(dial(t, harness.Addr(server.Port("port_stream"))), get(path, "bench", ""), want)
	})
}

// openStreams opens that many streams, and has a request answered on each in turn. A script
// serves every fifth, which keeps 10,000 under the common limit of 20,000 descriptors.
func openStreams(t testing.TB, size int) sample {
	g := harness.New(t)
	// The peer is a second gateway on a Unix socket, which spares this process descriptors and ports.
	startLarge(t, "server { listen unix:"+g.Path("peer.sock")+" backlog=4096; keepalive_timeout 1h; return 200 ok; }")
	g.Start(`worker_processes 1; worker_rlimit_nofile 65536; error_log logs/error.log notice; events { worker_connections 60000; }
		stream { server { listen 127.0.0.1:{{port}} backlog=4096; proxy_pass unix:{{prefix}}/peer.sock; }
		server { listen 127.0.0.1:{{port_script}} backlog=4096; lua_socket_read_timeout 1h; content_by_lua_block {
			local head = ngx.req.socket():receiveuntil("\r\n\r\n")
			while head() do ngx.print("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok") end
		} } }`)
	var streams []operation
	for i := range size {
		addr := g.Addr()
		if i%5 == 0 {
			addr = harness.Addr(g.Port("port_script"))
		}
		streams = append(streams, exchange(dial(t, addr), get("/", "bench", ""), []byte("ok")))
		must(t, streams[len(streams)-1]())
	}
	times := repeats(size, 20_000)
	return costOf(t, g, size*times, func() {
		for range times {
			for _, operate := range streams {
				must(t, operate())
			}
		}
	})
}
