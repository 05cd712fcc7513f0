package peers

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// The tests use stream's contexts, which shows that nothing here needs HTTP.
var family = NewFamily(conf.Stream, conf.StreamUpstream, 80, func(*config.Config) int { return 1 })

var settings = config.NewSettings[Settings](nil)

// rig is a session, with a clock that moves only when it is told to.
type rig struct {
	config.Values
	t      *testing.T
	scope  *config.Scope
	to     Destination
	now    time.Time
	tries  *Tries
	logged []string
}

func (r *rig) Block() *config.Scope   { return r.scope }
func (r *rig) ClientAddr() netip.Addr { return netip.Addr{} }

func (r *rig) Logf(_ errlog.Level, format string, args ...any) {
	r.logged = append(r.logged, fmt.Sprintf(format, args...))
}

// newRig loads the body of an upstream block, and proxy_* directives beside it.
func newRig(t *testing.T, upstream, directives string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, now: time.Unix(1e9, 0), to: Destination{Host: "u"}}
	tree, err := conf.Parse("test.conf", "stream { upstream u { "+upstream+" } "+directives+" }")
	r.must(err)
	top := config.Directive{Name: "stream", In: conf.Main, Block: true, Set: func(l *config.Loader, n *conf.Node) error {
		r.scope = l.Enter(n, conf.Stream, nil)
		return nil
	}}
	module := &config.Module{
		Name: "test", Protocol: conf.Stream, Finish: family.Finish,
		Directives: append(slices.Concat(family.Directives(), family.HTTPDirectives(), Directives("proxy", conf.Stream, settings.Of)), top),
		Variables:  Variables(func(r *rig) *Tries { return r.tries }),
	}
	cfg, err := config.Load(tree, []*config.Module{module}, config.Options{Prefix: t.TempDir() + "/", Host: hostio.Direct{}, ErrorLog: os.DevNull}, nil)
	r.must(err)
	t.Cleanup(cfg.Close)
	family.Find(cfg, &r.to)
	r.Begin(r.scope)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) start() *Tries {
	r.tries = &Tries{Clock: func() time.Time { return r.now }}
	r.tries.Start(r, settings.Of(r.scope), &r.to, false)
	return r.tries
}

func (r *rig) variable(name string) string {
	v, _ := r.scope.Var(name)
	text, _ := v.Get(r)
	return text
}

// failAll makes a session whose every try takes a second and fails with status. It returns $upstream_addr.
func (r *rig) failAll(status int) string {
	for tries := r.start(); ; {
		result := BadStatus
		if err := tries.Next(); err != nil {
			result, _, _ = tries.Diagnose(err, false)
		}
		r.now = r.now.Add(time.Second)
		tries.Fail(result, status)
		tries.Finish(nil)
		if result == NoPeer || tries.Left() == 0 || !tries.InTime() {
			return r.variable("upstream_addr")
		}
	}
}

// Nothing connects to these.
const three = "server unix:a; server unix:b; server unix:c backup;"

func TestFailedPeersRestForTheirFailTimeout(t *testing.T) {
	r := newRig(t, three, "")
	r.equal(r.failAll(502), "unix:a, unix:b, unix:c")
	r.equal(r.logged, slices.Repeat([]string{"upstream server temporarily disabled"}, 3))
	r.equal(r.failAll(502), "u")
	r.now = r.now.Add(7 * time.Second) // a failed exactly 10 s ago
	r.equal(r.failAll(502), "u")
	r.equal(r.failAll(502), "unix:a, unix:b, unix:c")
	counts := family.Snapshot(r.scope.Config)[0].Results
	r.equal([]uint64{counts[BadStatus], counts[NoPeer]}, []int{6, 2})
}

func TestNotFoundIsNoFaultOfThePeer(t *testing.T) {
	r := newRig(t, three, "")
	r.equal(r.failAll(404), "unix:a, unix:b, unix:c")
	r.equal(r.tries.Choice.LastFailure, balance.Next)
	r.equal(strings.Count(r.failAll(403), "unix:"), 3)
	r.equal(len(r.logged), 0)
}

func TestLimitsOnTries(t *testing.T) {
	for directive, want := range map[string]string{
		"tries 1": "unix:a", "tries 2": "unix:a, unix:b", "tries 9": "unix:a, unix:b, unix:c",
		"timeout 1s": "unix:a", "timeout 1001ms": "unix:a, unix:b",
	} {
		t.Run(directive, func(t *testing.T) {
			r := newRig(t, three, "proxy_next_upstream_"+directive+";")
			r.equal(r.failAll(502), want)
		})
	}
}

func TestScriptAddsTriesWithinTheLimit(t *testing.T) {
	r := newRig(t, "server unix:placeholder;", "proxy_next_upstream_tries 3;")
	var seen []string
	r.to.Group.script = func(_ config.Session, c *balance.Choice) error {
		seen = append(seen, fmt.Sprintf("%s/%d/%d", c.LastFailure, c.LastStatus, c.TriesAllowed))
		c.Addr, c.MoreTries = netio.Addr{Path: strconv.Itoa(len(seen))}, min(c.TriesAllowed, 1)
		return nil
	}
	r.equal(r.failAll(504), "unix:1, unix:2, unix:3")
	r.equal(seen, "[/0/2 failed/504/1 failed/504/0]")
}

func TestRecordsOutliveAPassButNotASession(t *testing.T) {
	r := newRig(t, "server unix:a;", "")
	tries := r.start()
	for _, sent := range []int64{5, 7} {
		r.must(tries.Next())
		tries.Sent = sent
		r.now = r.now.Add(time.Second)
		tries.Release(nil)
		r.now = r.now.Add(time.Hour) // a slow client's time is not the upstream's
		tries.Finish(nil)
		r.equal(tries.Current().Response, time.Second)
		tries.NewPass()
		tries.Start(r, settings.Of(r.scope), &r.to, false)
	}
	r.equal(r.variable("upstream_bytes_sent"), "5 : 7")
	r.equal(r.variable("upstream_connect_time"), "- : -")
	tries.Reset()
	r.equal(r.variable("upstream_addr"), "")
}

// listen returns a server directive. The kernel completes connections without an accept.
func listen(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return "server " + l.Addr().String() + ";"
}

// connect makes a session's first try as far as its connection.
func (r *rig) connect(protocol *backend.Protocol) *Tries {
	tries := r.start()
	r.must(tries.Next())
	r.must(tries.Connect(protocol))
	tries.Conn.Requests++
	return tries
}

func reusable() bool { return true }

// visit returns how many requests the connection has had.
func (r *rig) visit(protocol *backend.Protocol) int {
	tries := r.connect(protocol)
	defer tries.Finish(reusable)
	return tries.Conn.Requests
}

func TestConnectionsAreKeptWithinLimitsAndByProtocol(t *testing.T) {
	r := newRig(t, listen(t)+"keepalive 2; keepalive_requests 3; keepalive_time 1m;", "")
	p, other := new(backend.Protocol), new(backend.Protocol)
	r.equal([]int{r.visit(p), r.visit(p), r.visit(other), r.visit(p), r.visit(p)}, []int{1, 2, 1, 3, 1})
	r.now = r.now.Add(61 * time.Second)
	r.equal([]int{r.visit(p), r.visit(p)}, []int{2, 1})
	interrupted := r.connect(p)
	interrupted.Interrupt()
	interrupted.Finish(reusable)
	r.equal(r.visit(p), 1)
}

func TestStalePooledConnectionCostsNoTry(t *testing.T) {
	r := newRig(t, listen(t)+"keepalive 1;", "")
	r.visit(nil)
	tries := r.connect(nil)
	tries.Fail(Failed, 502)
	tries.Finish(nil)
	r.equal(tries.Left(), 1)
	r.must(tries.Next())
	r.must(tries.Connect(nil))
	tries.Fail(Failed, 502)
	tries.Finish(nil)
	r.equal(tries.Left(), 0)
	r.equal(family.Snapshot(r.scope.Config)[0].Peers[0].Failures, 1)
}
