package redisclient

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"gateway/internal/cosocket"
)

// go-redis would write to standard error what callers get as errors anyway.
var silence = sync.OnceFunc(logging.Disable)

func open(o Options, trust *cosocket.TLSSettings) redis.UniversalClient {
	silence()
	options := &redis.UniversalOptions{
		Addrs: strings.Fields(o.Addrs), MasterName: o.Master, DB: o.DB, Username: o.Username, Password: o.Password,
		SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
		Dialer: (&dialer{o, trust}).dial, PoolSize: o.PoolSize, ConnMaxIdleTime: time.Minute,
		ReadTimeout: o.Timeout, WriteTimeout: o.Timeout, PoolTimeout: o.Timeout,
		// The dialer has its own timeout. This one also covers asking the Sentinels, and go-redis
		// keeps to a silent Sentinel for ever unless it outlasts several replies' timeouts.
		DialTimeout: 8 * o.Timeout,
		// Client.run decides what is tried again, and batches share the one pool.
		MaxRetries: -1, DialerRetries: 1, PipelinePoolSize: -1,
		// Version 2 has the shapes of reply that resty.redis returns.
		Protocol: 2, DisableIdentity: true, ReadBufferSize: 4 << 10, WriteBufferSize: 4 << 10,
	}
	switch o.Mode {
	case Sentinel:
		client := redis.NewFailoverClient(options.Failover())
		client.AddHook(sentinelHook{master: o.Master})
		return client
	case Cluster:
		cluster := options.Cluster()
		cluster.MaxRedirects = 8 // a slot that is moving can cost several
		if o.TLS {
			// The dialer does the handshake. This only makes go-redis pick each node's TLS port.
			cluster.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		client := redis.NewClusterClient(cluster)
		client.OnNewNode(func(node *redis.Client) { node.AddHook(nodeHook{}) })
		return client
	default:
		return redis.NewClient(options.Simple())
	}
}

// noHook is a redis.Hook that changes nothing.
type noHook struct{}

func (noHook) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (noHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (noHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// sentinelHook makes every failure to find the master a connectError.
type sentinelHook struct {
	noHook
	master string
}

func (h sentinelHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil {
			return nil, masterError(h.master, err)
		}
		return conn, nil
	}
}

// nodeHook hides a script's READONLY from the Cluster client, which sends a
// command again on that error whatever its NoRetry says.
type nodeHook struct{ noHook }

// hiddenReply carries an error of Redis's past go-redis.
type hiddenReply struct{ reply error }

func (*hiddenReply) Error() string { return "the script failed" }

func (nodeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err != nil && isScript(cmd.Name()) && redis.IsReadOnlyError(err) {
			return &hiddenReply{err}
		}
		return err
	}
}
