package harness

import (
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a real redis-server and a client for it. Signal freezes it, with
// SIGSTOP, and Kill ends it.
type Redis struct {
	*Process
	Client *redis.Client
	IP     string
	Port   int
	Addr   string
}

// StartRedis runs an empty Redis on 127.0.0.1. Args are redis-server's own.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return StartRedisAt(t, "127.0.0.1", Port(t), args...)
}

// StartRedisAt runs an empty Redis on a chosen loopback address.
func StartRedisAt(t testing.TB, ip string, port int, args ...string) *Redis {
	t.Helper()
	program := Need(t, "redis-server")
	NeedLoopback(t, ip)
	cmd := exec.Command(program, append([]string{"--bind", ip, "--port", strconv.Itoa(port), "--save", ""}, args...)...)
	cmd.Dir = TempDir(t)
	r := &Redis{Process: Spawn(t, cmd), IP: ip, Port: port, Addr: net.JoinHostPort(ip, strconv.Itoa(port))}
	Eventually(t, "redis-server", func() bool {
		return strings.Contains(r.Stdout(), "Ready to accept connections") || r.Exited()
	})
	if r.Exited() {
		t.Fatal("redis-server did not start")
	}
	options := &redis.Options{Addr: r.Addr, Protocol: 2, DisableIdentity: true, ReadTimeout: Patience}
	for i, arg := range args {
		if arg == "--requirepass" {
			options.Password = args[i+1]
		}
	}
	r.Client = redis.NewClient(options)
	t.Cleanup(func() { _ = r.Client.Close() })
	return r
}
