package tests

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"gateway/tests/harness"
)

func connectRedis(t *testing.T, addr string, protocol int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Protocol: protocol, PoolSize: 1, MaxRetries: -1, ReadTimeout: time.Minute, WriteTimeout: time.Minute})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestEmbeddedRedisAnswersAsARealOne(t *testing.T) {
	t.Parallel()
	real := harness.StartRedis(t)
	g := startDev(t, harness.New(t), harness.Server(""))
	commands := [][]any{
		{"flushall"}, {"script", "flush"}, {"set", "text", "x"}, {"set", "caf\xe9", 1}, {"hset", "h", "a\xff", 1, "b", 2},
		{"zadd", "z", 1, "a", 2, "b"}, {"sadd", "s", "a", "b"},
		{"keys", "caf\xe9*"}, {"keys", "[z-y]"}, {"keys", "te[^]t"}, {"keys", "\xe4\xb8"}, {"keys", "a", "b"},
		{"scan", 0, "match", "*\xe9", "count", 100}, {"hscan", "h", 0, "match", "?\xff"}, {"zscan", "z", 0, "MATCH", "[b-b]"},
		{"sscan", "s", 0, "match", "\xe9"}, {"sscan", "text", 0, "match", "a"}, {"pubsub", "channels", "\xe9"},
		{"role"}, {"info", "cluster"}, {"info", "nothing"},
		{"script", "load", "return ARGV[1]"}, {"script", "exists", "098e0f0d1448c0a81dafe820f66d460eb09263da", "00"},
		{"evalsha", "098E0F0D1448C0A81DAFE820F66D460EB09263DA", 0, "\xff\r\n$1"}, {"evalsha", "00", 0},
		{"eval", "return 1", 1}, {"eval", "return 1", -1}, {"eval", "return 1", "x"}, {"eval", "return 1"}, {"script", "what"},
		{"eval", "return {KEYS, ARGV}", 2, "a", "b", "c"},
		{"select", 2}, {"multi"}, {"incr", "n"}, {"eval", "return {redis.call('incr', 'n'), {ok = 'fine'}}", 0}, {"keys", "[n]"}, {"incr", "n"}, {"exec"},
		{"multi"}, {"eval", "return redis.call('incr', 'n')", 0}, {"discard"},
		{"eval", "redis.call('select', 0) return redis.call('get', 'text')", 0}, {"get", "n"}, {"select", 0},
	}
	for script := range strings.Lines(`local x, y = 'x', 'y' x, y = y, x return x .. y
		return {1.9, true, false, 's', {}, print and 1}
		return {1.9, true, false, 's', {}, tostring, nil, 2}
		return cjson.encode({cjson.decode('{"a":null}'), cjson.decode('[]'), 1 / 3, 'a/b'})
		return cjson.decode('[1,')
		return {bit.tohex(bit.bxor(255, 15)), redis.sha1hex(''), redis.call('echo', 0.1), redis.call('echo', 1e15)}
		return {cmsgpack.pack({1, 2.5, {a = true}}, -200, 0.1, {}, 2 ^ 40, ('x'):rep(40))}
		return {cmsgpack.unpack(cmsgpack.pack({1, {2, 'b'}}, -3)), cmsgpack.unpack_one('\1\2')}
		return {cmsgpack.unpack(cmsgpack.pack({k = 1.5})).k * 2, cmsgpack.unpack_limit('\1\2\3', 2, 1)}
		return cmsgpack.unpack('\146\1')
		return {struct.pack('>I2c0s<!4bi', 258, 'ab', 'c', -1, -2), struct.pack('>df', 1.5, 2), struct.size('!bxd')}
		return {struct.unpack('Bc0>hs', '\2ab\255\254z\0')}
		return {redis.call('get', 'none'), redis.call('set', 'k', 1), redis.call('keys', 'caf\233'), redis.call('hmget', 'h', 'b', 'c')}
		return redis.call('incr', 'text')
		return redis.pcall('incr', 'text').err
		return redis.pcall('nothing')
		return redis.pcall('get')
		return redis.pcall('get', {})
		return redis.pcall('multi')
		return redis.error_reply('bad')
		return redis.status_reply('GOOD')
		error({err = 'MINE own'})
		error('boom')
		leak = 1
		string.leak = 1
		return {map = {a = 1}}
		redis.setresp(3) return {redis.call('hgetall', 'h').map.b, redis.call('zscore', 'z', 'b'), false}
		return +`) {
		commands = append(commands, []any{"eval", strings.TrimSpace(script), 0})
	}
	commands = append(commands, []any{"eval_ro", "return redis.pcall('del', 'text')", 0}, []any{"eval", "#!lua flags=no-writes\nreturn redis.pcall('del', 'text')", 0})
	for _, protocol := range []int{2, 3} {
		theirs, ours := connectRedis(t, real.Addr, protocol), connectRedis(t, harness.Addr(g.Port("port_redis")), protocol)
		for _, command := range commands {
			want, got := fmt.Sprint(theirs.Do(t.Context(), command...).Result()), fmt.Sprint(ours.Do(t.Context(), command...).Result())
			if got != want {
				t.Errorf("protocol %d, %q:\n got %q\nwant %q", protocol, command, got, want)
			}
		}
		expectText(t, "INFO", ours.Info(t.Context(), "replication").Val(), "# Replication\r\nrole:master\r\n")
	}
}

func TestEmbeddedRedisOutlivesItsSubscribers(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), harness.Server(""))
	addr := harness.Addr(g.Port("port_redis"))
	client := connectRedis(t, addr, 2)
	expectText(t, "PSUBSCRIBE", fmt.Sprint(client.Do(t.Context(), "psubscribe", "\xe9*").Err()), "patterns that are UTF-8")

	deaf := harness.Must(net.Dial("tcp", addr))
	defer func() { _ = deaf.Close() }()
	harness.Must(io.WriteString(deaf, "SUBSCRIBE news\r\n"))
	harness.Eventually(t, "a subscriber", func() bool { return client.Publish(t.Context(), "news", "").Val() == 1 })
	message := strings.Repeat("x", 1<<20)
	for sent := 0; harness.Must(client.Publish(t.Context(), "news", message).Result()) == 1; sent++ {
		if sent > 200 {
			t.Fatal("a subscriber that does not read is never dropped")
		}
	}
}
