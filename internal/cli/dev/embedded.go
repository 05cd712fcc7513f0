package dev

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"

	"gateway/internal/cli/devredis"
	"gateway/internal/net/resp"
	"gateway/internal/timer/clock"
)

// DefaultRedisPort is where other programs find the embedded Redis. It is not
// 6379, which the user's own Redis may want.
const DefaultRedisPort = 8079

const (
	// expiryStep is how often at most keys are aged, since that visits them all.
	expiryStep = 5 * time.Millisecond
	// maxWord and maxLine are Redis's own limits.
	maxWord = 512 << 20
	maxLine = 64 << 10
)

// embeddedRedis is miniredis behind a front that adds what a real server has:
// a clock, inline commands and limits.
type embeddedRedis struct {
	store    *miniredis.Miniredis
	listener net.Listener

	mu   sync.Mutex
	aged time.Time
}

// startEmbeddedRedis listens on port. If that is 0, it tries preferred, and then takes any.
func startEmbeddedRedis(port, preferred uint16) (*embeddedRedis, error) {
	listen := func(port uint16) (net.Listener, error) {
		return net.Listen("tcp4", netip.AddrPortFrom(loopback, port).String())
	}
	listener, err := listen(cmp.Or(port, preferred))
	if err != nil && port == 0 {
		listener, err = listen(0)
	}
	if err != nil {
		return nil, err
	}
	r := &embeddedRedis{store: miniredis.NewMiniRedis(), listener: listener, aged: time.Now()}
	first, err := r.store.Dial() // This starts it, without a port of its own.
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	_ = first.Close()
	if err := devredis.Extend(r.store); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	go acceptEach(listener, r.serve)
	return r, nil
}

func (r *embeddedRedis) addr() string { return r.listener.Addr().String() }

func (r *embeddedRedis) dial() (net.Conn, error) { return net.Dial("tcp4", r.addr()) }

func (r *embeddedRedis) close() { _ = r.listener.Close() }

// age makes keys expire, which in miniredis they do only when told.
func (r *embeddedRedis) age() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := clock.Now()
	// Between two tests the clock goes back.
	if elapsed := now.Sub(r.aged); elapsed.Abs() >= expiryStep {
		r.aged = now
		r.store.FastForward(max(elapsed, 0))
	}
	r.store.SetTime(now)
}

func (r *embeddedRedis) serve(client net.Conn) {
	store, err := r.store.Dial()
	if err != nil {
		return
	}
	defer func() { _ = store.Close() }()
	var output devredis.Output
	go func() {
		output.Pass(client, store)
		_ = client.Close()
	}()
	for in := bufio.NewReaderSize(client, maxLine); ; {
		words, err := readCommand(in)
		switch {
		case err != nil:
			return
		case len(words) == 0:
			continue
		case words[0] == "POST" || strings.EqualFold(words[0], "Host:"):
			return // As in Redis: a web page must not give commands through the browser.
		case strings.HasSuffix(strings.ToUpper(words[0]), "SUBSCRIBE"):
			output.Subscriber.Store(true)
		case strings.EqualFold(words[0], "HELLO"):
			if i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, "AUTH") }); i > 0 && i+2 < len(words) {
				words = slices.Delete(words, i, i+3)
			}
		}
		r.age()
		if _, err := store.Write(encodeCommand(words)); err != nil {
			return
		}
	}
}

func encodeCommand(words []string) []byte {
	command := resp.AppendCommand(nil, len(words))
	for _, word := range words {
		command = resp.AppendWord(command, word)
	}
	return command
}

var errProtocol = errors.New("not a Redis command")

// readCommand reads an array of strings, or a line of words.
func readCommand(in *bufio.Reader) ([]string, error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	if line[0] != resp.Array {
		return splitWords(string(line))
	}
	count, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	var words []string
	for err == nil && len(words) < count {
		var word string
		word, err = readWord(in)
		words = append(words, word)
	}
	return words, err
}

func readWord(in *bufio.Reader) (string, error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return "", err
	}
	size, err := strconv.ParseInt(string(bytes.TrimSpace(line[1:])), 10, 64)
	if line[0] != resp.Bulk || err != nil || size < 0 || size > maxWord {
		return "", errProtocol
	}
	var word strings.Builder
	if _, err := io.CopyN(&word, in, size); err != nil {
		return "", err
	}
	_, err = in.Discard(len("\r\n"))
	return word.String(), err
}

// acceptEach serves connections, and closes each afterwards, until the listener is closed.
func acceptEach(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // It is out of descriptors.
			continue
		}
		go func() {
			defer func() { _ = conn.Close() }()
			serve(conn)
		}()
	}
}
