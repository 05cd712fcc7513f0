package clienthello

import (
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"testing"
)

// recorded returns the first record that crypto/tls sends.
func recorded(t testing.TB, config *tls.Config) []byte {
	client, server := net.Pipe()
	defer func() { _ = server.Close() }()
	go func() { _ = tls.Client(client, config).Handshake() }()
	header := make([]byte, recordHeader)
	_, err := io.ReadFull(server, header)
	body := make([]byte, int(header[3])<<8|int(header[4]))
	if _, bodyErr := io.ReadFull(server, body); err != nil || bodyErr != nil {
		t.Fatal(err, bodyErr)
	}
	return slices.Concat(header, body)
}

func TestHelloIsReadHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, want := range []Hello{{tls.VersionTLS13, "a.test", []string{"h2", "x"}}, {tls.VersionTLS13, "", nil}} {
		message := recorded(t, &tls.Config{ServerName: want.ServerName, NextProtos: want.Protocols, InsecureSkipVerify: true})[recordHeader:]
		for range 50 {
			var data []byte
			for rest := message; len(rest) > 0; {
				n := 1 + random.IntN(min(len(rest), 1+random.IntN(900)))
				data, rest = append(append(data, handshakeRecord, 3, 1, byte(n>>8), byte(n)), rest[:n]...), rest[n:]
			}
			if got, err := Parse(append(data, "later"...)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
			if _, err := Parse(data[:random.IntN(len(data))]); !errors.Is(err, ErrIncomplete) {
				t.Fatalf("a part gave %v", err)
			}
		}
	}
}

func TestOtherProtocolsAreNoHello(t *testing.T) {
	for _, text := range []string{"GET / HTTP/1.1\r\n", "\x16\x03\x01\x00\x04\x02\x00\x00\x00", "\x16\x03\x01\x00\x05\x01\x00\x00\x01\x03"} {
		if _, err := Parse([]byte(text)); !errors.Is(err, ErrNotTLS) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

// FuzzParse holds that later bytes never change a verdict.
func FuzzParse(f *testing.F) {
	f.Add(recorded(f, &tls.Config{ServerName: "a.test", NextProtos: []string{"h2"}, CurvePreferences: []tls.CurveID{tls.X25519}}), uint16(40))
	f.Add([]byte("\x80\x20\x01\x03\x01"), uint16(5))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		early, earlyErr := Parse(data[:min(int(cut), len(data))])
		whole, err := Parse(data)
		if !errors.Is(earlyErr, ErrIncomplete) && (!errors.Is(err, earlyErr) || !reflect.DeepEqual(early, whole)) {
			t.Errorf("%+v, %v became %+v, %v", early, earlyErr, whole, err)
		}
	})
}
