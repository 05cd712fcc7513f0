package tests

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"gateway/tests/harness"
)

// grpcText sends strings as they are, so that no generated code is needed.
type grpcText struct{}

func (grpcText) Name() string                  { return "text" }
func (grpcText) Marshal(v any) ([]byte, error) { return []byte(*v.(*string)), nil }

func (grpcText) Unmarshal(data []byte, v any) error {
	*v.(*string) = string(data)
	return nil
}

// startGRPCEcho serves an echo of every message. It also has /t/Fail, and /t/Hang, which
// reports on the channel when it begins and when it is cancelled.
func startGRPCEcho(t *testing.T, options ...grpc.ServerOption) (addr string, hang chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	hang = make(chan struct{}, 8)
	echo := func(_ any, stream grpc.ServerStream) error {
		switch method, _ := grpc.MethodFromServerStream(stream); method {
		case "/t/Fail":
			return status.Error(codes.AlreadyExists, "100% there")
		case "/t/Hang":
			hang <- struct{}{}
			<-stream.Context().Done()
			hang <- struct{}{}
			return nil
		}
		incoming, _ := metadata.FromIncomingContext(stream.Context())
		from, _ := peer.FromContext(stream.Context())
		_ = stream.SetHeader(metadata.MD{"saw": slices.Concat(incoming[":authority"], incoming["x-set"], incoming["x-own"])})
		stream.SetTrailer(metadata.Pairs("from", from.Addr.String()))
		for message := ""; stream.RecvMsg(&message) == nil; {
			_ = stream.SendMsg(&message)
		}
		return nil
	}
	server := grpc.NewServer(append(options, grpc.ForceServerCodec(grpcText{}), grpc.UnknownServiceHandler(echo))...)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String(), hang
}

func grpcClientOf(t *testing.T, g *harness.Gateway) (context.Context, *grpc.ClientConn) {
	client, err := grpc.NewClient("passthrough:///"+g.Addr(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(grpcText{})))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(func() {
		cancel()
		_ = client.Close()
	})
	return ctx, client
}

const grpcConfig = `
	upstream echo { server {{backend}}; keepalive 2; }
	server {
		listen 127.0.0.1:{{port}} http2;
		client_max_body_size 0;
		location / { grpc_set_header X-Set $request_method; grpc_pass echo; }
		location /dead/ { grpc_pass grpc://127.0.0.1:{{port_dead}}; }
		location /slow/ { grpc_read_timeout 50ms; rewrite ^ /t/Hang break; grpc_pass echo; }
	}`

func TestGRPCCalls(t *testing.T) {
	t.Parallel()
	backend, _ := startGRPCEcho(t)
	ctx, client := grpcClientOf(t, proxyingTo(t, backend, harness.HTTP(grpcConfig)))
	ctx = metadata.AppendToOutgoingContext(ctx, "x-own", "mine")
	connections := map[string]bool{}
	messages := append(slices.Repeat([]string{"ping"}, 20), "", strings.Repeat("m", 3<<20))
	for _, message := range messages {
		var reply string
		var header, trailer metadata.MD
		if err := client.Invoke(ctx, "/t/Echo", &message, &reply, grpc.Header(&header), grpc.Trailer(&trailer)); err != nil || reply != message {
			t.Fatalf("echo of %d bytes: %d, %v", len(message), len(reply), err)
		}
		if got := strings.Join(header["saw"], " "); got != "echo POST mine" {
			t.Fatalf("the backend saw %q", got)
		}
		connections[trailer["from"][0]] = true
	}
	if len(connections) > len(messages)/2 {
		t.Errorf("%d calls took %d connections", len(messages), len(connections))
	}
	for method, want := range map[string]string{"/t/Fail": "AlreadyExists desc = 100% there", "/dead/Echo": "502", "/slow/Echo": "504"} {
		if err := client.Invoke(ctx, method, new(string), new(string)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", method, err, want)
		}
	}
}

func TestGRPCStreams(t *testing.T) {
	t.Parallel()
	backend, hang := startGRPCEcho(t)
	ctx, client := grpcClientOf(t, proxyingTo(t, backend, harness.HTTP(grpcConfig)))
	both := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	stream, err := client.NewStream(ctx, both, "/t/Echo")
	if err != nil {
		t.Fatal(err)
	}
	var reply string
	for _, message := range []string{"one", strings.Repeat("2", 200_000), "three"} {
		if err := errors.Join(stream.SendMsg(&message), stream.RecvMsg(&reply)); err != nil || reply != message {
			t.Fatalf("echo of %d bytes: %d, %v", len(message), len(reply), err)
		}
	}
	if err := errors.Join(stream.CloseSend(), stream.RecvMsg(&reply)); !errors.Is(err, io.EOF) || stream.Trailer()["from"] == nil {
		t.Errorf("the stream ended with %v and %v", err, stream.Trailer())
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := client.NewStream(ctx, both, "/t/Hang"); err != nil {
		t.Fatal(err)
	}
	awaitClosed(t, "the call to arrive", hang)
	cancel()
	awaitClosed(t, "the cancellation to arrive", hang)
}
