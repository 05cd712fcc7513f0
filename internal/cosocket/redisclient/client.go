// Package redisclient owns the pooled go-redis clients behind gateway.redis: for
// one server, Sentinel or Cluster, dialled through the gateway's resolver. It
// knows nothing of Lua or HTTP.
package redisclient

import (
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"gateway/internal/cosocket"
	"gateway/internal/net/resolver"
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
	options Options
	trust   *cosocket.TLSSettings
	once    sync.Once
	redis   redis.UniversalClient
}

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
	s.clients[o] = &Client{options: o, trust: trust}
	return s.clients[o], nil
}

// Close closes every client. Commands in progress fail.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, client := range s.clients {
		client.once.Do(func() {})
		if client.redis != nil {
			_ = client.redis.Close() // the connections are gone either way
		}
	}
}

func (c *Client) get() (redis.UniversalClient, error) {
	c.once.Do(func() { c.redis = open(c.options, c.trust) })
	if c.redis == nil {
		return nil, ErrClosed
	}
	return c.redis, nil
}
