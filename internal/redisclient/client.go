// Package redisclient owns the pooled go-redis clients behind gateway.redis: for
// one server, Sentinel or Cluster, dialled through the gateway's resolver. It
// knows nothing of Lua or HTTP.
package redisclient

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"gateway/internal/cosocket"
	"gateway/internal/resolver"
)

// Mode is how the servers are arranged.
type Mode uint8

// The modes.
const (
	Single Mode = iota
	Sentinel
	Cluster
)

// Options describe a client. Equal options share one.
type Options struct {
	Mode Mode
	// Addrs holds HOST:PORT words, split at spaces: the server, the Sentinels, or some of the Cluster's nodes.
	Addrs, Master                      string
	Username, Password                 string
	SentinelUsername, SentinelPassword string
	DB, PoolSize                       int
	Timeout                            time.Duration
	TLS, Verify                        bool
	ServerName                         string
	Names                              resolver.Settings
}

// MaxClients bounds the distinct Options in a Set, since a client lasts as long as it does.
const MaxClients = 256

// Set holds the clients of one configuration. The zero value is ready.
type Set struct {
	mu      sync.Mutex
	clients map[Options]*Client
	closed  bool
}

// Client runs commands from any number of goroutines.
type Client struct {
	once  sync.Once
	open  func() redis.UniversalClient
	redis redis.UniversalClient
}

// go-redis would write to standard error what callers get as errors anyway.
var silence = sync.OnceFunc(logging.Disable)

// Get returns the client for the options. It opens no connection.
func (s *Set) Get(o Options, trust *cosocket.TLSSettings) (*Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch client := s.clients[o]; {
	case client != nil:
		return client, nil
	case s.closed:
		return nil, ErrClosed
	case len(s.clients) == MaxClients:
		return nil, fmt.Errorf("more than %d clients with different options", MaxClients)
	case s.clients == nil:
		s.clients = map[Options]*Client{}
	}
	s.clients[o] = &Client{open: func() redis.UniversalClient { return open(o, trust) }}
	return s.clients[o], nil
}

func open(o Options, trust *cosocket.TLSSettings) redis.UniversalClient {
	silence()
	options := &redis.UniversalOptions{
		Addrs: strings.Fields(o.Addrs), MasterName: o.Master, DB: o.DB, Username: o.Username, Password: o.Password,
		SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
		Dialer: (&dialer{o, trust}).dial, DialerRetries: 1, PoolSize: o.PoolSize, ConnMaxIdleTime: time.Minute,
		DialTimeout: o.Timeout, ReadTimeout: o.Timeout, WriteTimeout: o.Timeout, PoolTimeout: o.Timeout,
		// Version 2 has the shapes of reply that resty.redis returns.
		Protocol: 2, DisableIdentity: true, ReadBufferSize: 4 << 10, WriteBufferSize: 4 << 10,
	}
	switch o.Mode {
	case Sentinel:
		return redis.NewFailoverClient(options.Failover())
	case Cluster:
		cluster := options.Cluster()
		cluster.MaxRedirects = 8 // a slot that is moving can cost several
		return redis.NewClusterClient(cluster)
	default:
		return redis.NewClient(options.Simple())
	}
}

// Close closes every client. Commands in progress fail.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, client := range s.clients {
		if client.once.Do(func() {}); client.redis != nil {
			_ = client.redis.Close() // the connections are gone either way
		}
	}
}

func (c *Client) get() (redis.UniversalClient, error) {
	if c.once.Do(func() { c.redis = c.open() }); c.redis == nil {
		return nil, ErrClosed
	}
	return c.redis, nil
}

// Command is a command's name and arguments, all strings, in the form that go-redis takes.
type Command []any

// Reply is a command's outcome. Value is nil, a string, an int64, an error of
// Redis's, or a []any of these. Failure means that there was no answer.
type Reply struct {
	Value   any
	Failure error
}

func replyOf(cmd *redis.Cmd) Reply {
	value, err := cmd.Result()
	if _, fromRedis := errors.AsType[redis.Error](err); err != nil && !fromRedis {
		return Reply{Failure: plain(err)}
	}
	if err != nil && !errors.Is(err, redis.Nil) {
		return Reply{Value: err}
	}
	return Reply{Value: value}
}

// Stateful reports whether a lower-case command changes or keeps its connection, which in a pool is the next caller's too.
func Stateful(name string) bool {
	switch name {
	case "auth", "hello", "select", "reset", "quit", "readonly", "readwrite", "multi", "exec", "discard", "watch", "unwatch",
		"subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "monitor", "sync", "psync":
		return true
	}
	return false
}

// Do runs one command.
func (c *Client) Do(ctx context.Context, command Command) Reply {
	client, err := c.get()
	if err != nil {
		return Reply{Failure: err}
	}
	return replyOf(client.Do(ctx, command...))
}

// Eval runs an EVAL command by its script's digest, and sends the script only to a server that lacks it.
func (c *Client) Eval(ctx context.Context, command Command) Reply {
	source, _ := command[1].(string)
	reply := c.Do(ctx, append(Command{"evalsha", fmt.Sprintf("%x", sha1.Sum([]byte(source)))}, command[2:]...))
	if err, ok := reply.Value.(error); ok && redis.HasErrorPrefix(err, "NOSCRIPT") {
		return c.Do(ctx, command)
	}
	return reply
}

// Batch sends commands together, inside MULTI and EXEC if atomic. Its Value has one element for each.
func (c *Client) Batch(ctx context.Context, commands []Command, atomic bool) Reply {
	client, err := c.get()
	if err != nil {
		return Reply{Failure: err}
	}
	pipeline := client.Pipeline()
	if atomic {
		pipeline = client.TxPipeline()
	}
	pending := make([]*redis.Cmd, len(commands))
	for i, command := range commands {
		pending[i] = pipeline.Do(ctx, command...)
	}
	_, _ = pipeline.Exec(ctx) // each command has its own error
	values := make([]any, len(commands))
	for i, cmd := range pending {
		reply := replyOf(cmd)
		if reply.Failure != nil {
			return reply
		}
		values[i] = reply.Value
	}
	return Reply{Value: values}
}
