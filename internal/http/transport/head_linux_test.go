package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/hostio"
)

// packetRig reads requests from a socket that keeps the boundaries of writes, so that
// a test decides what each read finds.
type packetRig struct {
	config   *config.Config
	path     string
	listener *netio.Listener
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newPacketRig(t testing.TB) *packetRig {
	folder := t.TempDir()
	tree := must(nginxconf.Parse("test", `error_log /dev/null; http { server {
		client_header_buffer_size 64; large_client_header_buffers 2 128;
	} }`))
	rig := &packetRig{path: filepath.Join(folder, "s")}
	rig.config = must(config.Load(tree, []*config.Module{httpcore.CoreModule()}, config.Options{Prefix: folder + "/", Host: hostio.Direct{}}, nil))
	source := must(net.Listen("unixpacket", rig.path))
	rig.listener = must(netio.NewListener(source.(syscall.Conn)))
	t.Cleanup(func() {
		_, _ = rig.listener.Close(), source.Close()
		rig.config.Close()
	})
	return rig
}

// read describes the request that the pieces make, and what follows it.
func (rig *packetRig) read(pieces ...[]byte) string {
	client := must(new(net.Dialer).DialContext(context.Background(), "unixpacket", rig.path))
	for _, piece := range pieces {
		if len(piece) > 0 {
			must(client.Write(piece))
		}
	}
	_ = client.Close()
	socket := must(rig.listener.AcceptConn())
	defer func() { _ = socket.Close() }()
	x := &exchange{conn: &conn{socket: socket, stats: rig.config.Stats}, in: make([]byte, 0, 64<<10)}
	for !x.awaitsRequest() {
		if x.fill() != nil {
			return "nothing"
		}
	}
	r := httpcore.NewRequest(new(httpcore.Connection), httpcore.ServiceOf(rig.config).Sockets[0].Address, x, time.Now())
	defer r.Release()
	x.request = r
	// A head with two faults may be refused for either.
	if x.readHead(r) != 0 {
		return "refused"
	}
	head := fmt.Sprintf("%q %q %q %q %q %v", r.RawHead, r.Method, r.URI, r.Host, r.Headers, r.KeepAlive)
	// A read takes a whole packet or loses the rest of it, so a plain body is read through the buffer.
	for !x.body.chunked && x.fill() == nil {
	}
	x.body.expectsContinue = false
	body, err := io.ReadAll(r.BodyReader())
	if err != nil {
		return head + " with a bad body"
	}
	for x.fill() == nil {
	}
	return fmt.Sprintf("%s %q %q", head, body, x.unread())
}

// checkCuts holds that where the network cuts a request makes no difference.
func (rig *packetRig) checkCuts(t *testing.T, text, cuts []byte) string {
	text = text[:min(len(text), 2000)]
	rest, pieces := bytes.NewBuffer(text), [][]byte(nil)
	for _, size := range cuts[:min(len(cuts), 40)] {
		pieces = append(pieces, rest.Next(int(size)))
	}
	whole, cut := rig.read(text), rig.read(append(pieces, rest.Bytes())...)
	if whole != cut {
		t.Errorf("%q\nwhole: %s\ncut at %v: %s", text, whole, cuts, cut)
	}
	return whole
}

var sampleRequests = map[string]string{
	"\r\nGET /a/../b?c HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\nnext":                                  `"/b" "a"`,
	"POST http://a:1/ HTTP/1.0\nContent-Length: 5\nA_b: c\n\nhello, next":                                     `"hello" ", next"`,
	"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\nc\n0\r\nT: v\r\n\r\nnext": `"abc" "next"`,
	"GET / HTTP/1.1\r\nHost: a\r\n" + strings.Repeat("A: "+strings.Repeat("b", 100)+"\r\n", 2) + "\r\n":       `"GET"`,
	"GET / HTTP/1.1\r\nHost: a\r\n" + strings.Repeat("A: "+strings.Repeat("b", 100)+"\r\n", 3) + "\r\n":       "refused",
	"GET /simple\r\nnext": `"" "next"`,
}

func TestRequestsSurviveAnyCuts(t *testing.T) {
	rig, random := newPacketRig(t), rand.New(rand.NewPCG(1, 0))
	for text, want := range sampleRequests {
		for range 100 {
			cuts := make([]byte, 40)
			for i := range cuts {
				cuts[i] = byte(random.IntN(2 + len(text)/20))
			}
			if got := rig.checkCuts(t, []byte(text), cuts); !strings.Contains(got, want) {
				t.Fatalf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func FuzzRequest(f *testing.F) {
	rig := newPacketRig(f)
	for text := range sampleRequests {
		f.Add([]byte(text), []byte{1, 7, 9, 1, 1, 30})
	}
	f.Fuzz(func(t *testing.T, text, cuts []byte) { rig.checkCuts(t, text, cuts) })
}
