package confgen

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// backend records requests, and answers as their X-Status and X-Accel headers ask.
type backend struct {
	addr string
	mu   sync.Mutex
	seen []string
}

// start serves one connection at a time, in the order of their arrival.
func (b *backend) start(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	b.addr = listener.Addr().String()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			b.serve(conn)
			_ = conn.Close()
		}
	}()
}

// settle waits until every connection made so far has been served.
func (b *backend) settle() {
	conn, err := net.Dial("tcp", b.addr)
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "\r\n")
	_, _ = io.Copy(io.Discard, conn)
	_ = conn.Close()
}

func (b *backend) take() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen := b.seen
	b.seen = nil
	return seen
}

var askedOfBackend = regexp.MustCompile(`(?m)^(X-Status|X-Accel|Content-Length|Transfer-Encoding): (.*)\r`)

func (b *backend) serve(conn net.Conn) {
	rest, head := bufio.NewReader(conn), ""
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := rest.ReadString('\n')
		head += line
		if err != nil || head == "\r\n" {
			return
		}
	}
	asked := map[string]string{}
	for _, match := range askedOfBackend.FindAllStringSubmatch(head, -1) {
		asked[match[1]] = match[2]
	}
	// A server may announce a body that it never sends.
	_ = conn.SetReadDeadline(time.Now().Add(hangTime / 10))
	var body bytes.Buffer
	if asked["Transfer-Encoding"] != "" {
		_, _ = body.ReadFrom(httputil.NewChunkedReader(rest))
		_, _ = rest.ReadString('\n')
	} else {
		length, _ := strconv.ParseInt(asked["Content-Length"], 10, 64)
		_, _ = io.CopyN(&body, rest, length)
	}
	b.mu.Lock()
	b.seen = append(b.seen, strings.Join(sortedHead(strings.TrimSpace(head)), " | ")+" | "+body.String())
	first := len(b.seen) == 1
	b.mu.Unlock()

	status, text := cmp.Or(asked["X-Status"], "200"), "the backend's own reply\n"
	reply := "HTTP/1.1 " + status + " Said\r\nConnection: close\r\nContent-Type: text/plain\r\nX-Up: up\r\nETag: \"up\"\r\nSet-Cookie: up=1; Path=/\r\n"
	switch status {
	case "301", "302":
		reply += "Location: http://" + b.addr + "/p/moved\r\n"
	case "401":
		reply += "WWW-Authenticate: Backend\r\n"
	case "204", "304":
		text = ""
	}
	if asked["X-Accel"] != "" && first {
		reply += "X-Accel-Redirect: " + asked["X-Accel"] + "\r\n"
	}
	if text != "" {
		reply += "Content-Length: " + strconv.Itoa(len(text)) + "\r\n"
	}
	if strings.HasPrefix(head, "HEAD ") {
		text = ""
	}
	_, _ = io.WriteString(conn, reply+"\r\n"+text) // The server may have gone on without it.
}
