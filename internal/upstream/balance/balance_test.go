package balance

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/net/netio"
)

var start = time.Unix(1e9, 0)

// member is the server 127.0.0.1:900N.
func member(n int, change func(*Server)) Member {
	server := NewServer("127.0.0.1:900" + strconv.Itoa(n))
	if change != nil {
		change(server)
	}
	return Member{server, []netio.Addr{{IP: netip.MustParseAddrPort(server.Name)}}}
}

func group(method Method, members ...Member) *Group {
	g := NewGroup(method)
	g.Set(members...)
	return g
}

// try makes one try, which fails on the peers in failing, and returns the peer's number.
func try(g *Group, s *Search, now time.Time, failing string) string {
	peer := g.Pick(s, now)
	if peer == nil {
		return "-"
	}
	number := peer.Name[len(peer.Name)-1:]
	if strings.Contains(failing, number) {
		g.Fail(peer, now)
	} else {
		g.Release(peer)
	}
	return number
}

func firstTries(g *Group, n int, now time.Time, failing string) (numbers string) {
	for range n {
		numbers += try(g, new(Search), now, failing)
	}
	return numbers
}

// The sequences were recorded from nginx 1.22.1.
func TestMethodsChooseAsNginxDoes(t *testing.T) {
	for method, want := range map[Method]string{
		RoundRobin:     "214221422142214221422142",
		LeastConn:      "214221422142214221422142",
		Hash:           "221222222424411224224424",
		ConsistentHash: "421441222141222224144112",
		IPHash:         "122241222412224122241221",
	} {
		g := group(method, member(1, nil), member(2, func(s *Server) { s.Weight = 2 }),
			member(3, func(s *Server) { s.Down = true }), member(4, nil))
		got := ""
		for i := range len(want) {
			got += try(g, &Search{Key: "key" + strconv.Itoa(i), Client: netip.AddrFrom4([4]byte{10, 0, byte(i), 7})}, start, "")
		}
		if got != want {
			t.Errorf("method %d chose %s, want %s", method, got, want)
		}
	}
}

func TestASearchTriesEachPeerOnce(t *testing.T) {
	for method := range RandomTwo + 1 {
		g := group(method, member(1, nil), member(2, nil), member(3, nil))
		s := &Search{Key: "k"}
		got := []string{try(g, s, start, ""), try(g, s, start, ""), try(g, s, start, "")}
		slices.Sort(got)
		if strings.Join(got, "")+try(g, s, start, "") != "123-" {
			t.Errorf("method %d tried %v", method, got)
		}
	}
}

func TestFailuresBackupAndRecovery(t *testing.T) {
	g := group(RoundRobin, member(1, func(s *Server) { s.MaxFails = 2 }), member(2, func(s *Server) { s.Backup = true }))
	for _, step := range []struct {
		at            time.Duration
		failing, want string
	}{{0, "1", "1122"}, {9 * time.Second, "", "2222"}, {11 * time.Second, "1", "1222"}, {22 * time.Second, "", "1111"}} {
		if got := firstTries(g, 4, start.Add(step.at), step.failing); got != step.want {
			t.Errorf("at %v: %s, want %s", step.at, got, step.want)
		}
	}
	if got := firstTries(group(RoundRobin, member(1, nil)), 3, start, "1"); got != "111" {
		t.Errorf("a lone peer: %s", got)
	}
}

func TestBusyPeers(t *testing.T) {
	for _, g := range []*Group{
		group(LeastConn, member(1, nil), member(2, nil)),
		group(RoundRobin, member(1, func(s *Server) { s.MaxConns = 1 }), member(2, nil)),
	} {
		g.Pick(new(Search), start)
		if got := firstTries(g, 4, start, ""); got != "2222" {
			t.Errorf("method %d chose %s", g.method, got)
		}
	}
}

func TestHealthAndChangingAddresses(t *testing.T) {
	one := member(1, nil)
	g := group(RoundRobin, one)
	check, _ := g.AddCheck(true)
	expect := func(want string, states ...State) {
		t.Helper()
		var got []State
		for _, info := range g.Snapshot(start) {
			got = append(got, info.State)
		}
		if tries := firstTries(g, 2, start, ""); tries != want || !slices.Equal(got, states) {
			t.Fatalf("chose %s with %v, want %s with %v", tries, got, want, states)
		}
	}
	expect("--", Checking)
	g.SetHealth(g.Peers()[0], check, true)
	second := member(2, nil).Addrs
	g.Set(Member{one.Server, append(second, one.Addrs...)})
	expect("11", Checking, Up)
	g.SetHealth(g.Peers()[0], check, true)
	g.SetHealth(g.Peers()[1], check, false)
	expect("22", Up, Unhealthy)
	if gone := g.Set(Member{one.Server, second}); !slices.Equal(gone, one.Addrs) {
		t.Fatalf("gone: %v", gone)
	}
}
