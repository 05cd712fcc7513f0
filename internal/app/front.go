package app

import (
	"context"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/transport"
	"gateway/internal/modules/process"
	"gateway/internal/stream/streamcore"
	"gateway/internal/stream/streamtransport"
	"gateway/internal/sys/hostio"
)

// servers are the process's sockets, of both protocols.
type servers struct {
	*transport.Server
	streams *streamtransport.Server
}

func newServers(host hostio.Host) servers {
	http := transport.New(host)
	return servers{http, streamtransport.New(host, http.HasRoom)}
}

// front is the serving of one configuration, by each protocol's transport.
type front []interface {
	Abandon()
	Start()
	Drain()
	Wait(context.Context)
	Close()
}

// Open binds the sockets of c that are not open already.
func (s servers) Open(c *config.Config) (front, error) {
	http, err := s.Server.Open(c)
	if err != nil {
		return nil, err
	}
	streams, err := s.streams.Open(c)
	if err != nil {
		http.Abandon()
		return nil, err
	}
	return front{http, streams}, nil
}

func (f front) Abandon() {
	for _, part := range f {
		part.Abandon()
	}
}

func (f front) Start() {
	for _, part := range f {
		part.Start()
	}
}

func (f front) Drain() {
	for _, part := range f {
		part.Drain()
	}
}

func (f front) Wait(ctx context.Context) {
	for _, part := range f {
		part.Wait(ctx)
	}
}

func (f front) Close() {
	for _, part := range f {
		part.Close()
	}
}

// ListenSpecs lists every socket that a configuration listens on.
func ListenSpecs(c *config.Config) (specs []hostio.ListenSpec) {
	for _, socket := range httpcore.ServiceOf(c).Sockets {
		specs = append(specs, socket.Spec)
	}
	for _, socket := range streamcore.ServiceOf(c).Sockets {
		specs = append(specs, socket.Spec)
	}
	if status := process.Of(c).Status; status != nil {
		specs = append(specs, *status)
	}
	return specs
}
