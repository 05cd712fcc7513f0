package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"gateway/tests/harness"
)

// converse has some messages echoed, with rests between them so that streams span reloads.
// It returns all that it sent.
func converse(r *request, send func([]byte) error, receive func(*[]byte) error) (all []byte, err error) {
	for i := range 1 + rand.IntN(6) {
		time.Sleep(rand.N(*pause + 1))
		message, echo := payload(r.id+"."+strconv.Itoa(i), 1+size()), []byte(nil)
		if err := send(message); err != nil {
			return nil, err
		}
		if r.abort && i > 0 {
			return nil, errAborted
		}
		if err := receive(&echo); err != nil {
			return nil, err
		}
		// This WebSocket client takes a frame that was cut short for a whole one.
		if !bytes.HasPrefix(message, echo) {
			return nil, wrongf("an echo of %d bytes, starting %.40q", len(echo), echo)
		} else if len(echo) < len(message) {
			return nil, io.ErrUnexpectedEOF
		}
		all = append(all, message...)
	}
	return all, nil
}

func (s *soak) dialGRPC() *grpc.ClientConn {
	channel, err := grpc.NewClient("passthrough:///"+harness.Addr(s.gateway.Port("port_h2c")), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.WaitForReady(true)))
	if err != nil {
		s.t.Fatal(err)
	}
	return channel
}

func (s *soak) callGRPC(channel *grpc.ClientConn, r *request) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "x-id", r.id, "x-tenant", r.tenant+grpcSuffix)
	stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, r.path)
	if err != nil {
		return err
	}
	send := func(message []byte) error {
		_ = stream.SendMsg(&message) // the next receive gives the reason
		return nil
	}
	sent, err := converse(r, send, func(echo *[]byte) error { return stream.RecvMsg(echo) })
	if err != nil {
		return err
	}
	s.taken(r)
	_ = stream.CloseSend()
	if err := stream.RecvMsg(new([]byte)); err == nil {
		return wrongf("one message too many")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	header, _ := stream.Header()
	labels := metadata.Join(header, stream.Trailer())
	return s.checkLabels(r, func(name string) string { return strings.Join(labels.Get(name), ",") }, sent)
}

func (s *soak) talkWebSocket(r *request) error {
	conn, socket, err := s.dial(rand.IntN(2) == 0)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	options, _ := websocket.NewConfig("ws://site.test"+r.path, "http://site.test")
	options.Header = r.header()
	frames, err := websocket.NewClient(options, conn)
	if err != nil {
		return err
	}
	s.taken(r)
	_, err = converse(r,
		func(message []byte) error { return websocket.Message.Send(frames, message) },
		func(echo *[]byte) error { return websocket.Message.Receive(frames, echo) })
	if err == nil {
		_ = frames.Close()
	}
	return err
}
