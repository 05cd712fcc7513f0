package moves

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"gateway/internal/cosocket"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/net/resolver/dnstest"
	"gateway/internal/timer"
)

var target = dial.Target{Name: "redis.test", Port: 6379}

// A rig is a worker with one repeating timer, whose Redis is at 127.0.0.2.
type rig struct {
	*testing.T
	dns      *dnstest.Server
	names    resolver.Settings
	answer   *resolver.Answer
	now      time.Time
	timer    *Timer
	probed   chan func()
	hastened int
	exiting  bool
}

func (r *rig) Locked(fn func())   { r.probed <- fn }
func (r *rig) Hasten(*Timer) bool { r.hastened++; return true }
func (r *rig) Exiting() bool      { return r.exiting }
func (r *rig) Warn(string)        {}
func (r *rig) AwaitEnd()          {}

// newRig's old address is in that condition when it is probed.
func newRig(t *testing.T, old condition) *rig {
	t.Parallel()
	r := &rig{T: t, dns: dnstest.Start(t), now: time.Unix(1000, 0), probed: make(chan func(), 1)}
	probed := netip.MustParseAddrPort("127.0.0.1:0")
	if old != refusing {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		probed = netip.MustParseAddrPort(l.Addr().String())
		if old == answering {
			go func() {
				for c, err := l.Accept(); err == nil; c, err = l.Accept() {
					_, _ = io.WriteString(c, "-NOAUTH\r\n")
					_ = c.Close()
				}
			}()
		}
	}
	env := &resolver.Env{
		HostsFile: "/dev/null", ResolvConf: "/dev/null",
		Now: func() time.Time { return r.now }, Redirect: func(netip.AddrPort) netip.AddrPort { return probed },
	}
	r.names = env.Defaults()
	r.names.Stale = 0
	r.names.Resolver = env.Resolver(resolver.Config{Servers: []netip.AddrPort{r.dns.Addr}, Valid: 5 * time.Second, NoIPv6: true})
	r.timer = NewTimer(r, timer.Site{}, true)
	r.moveTo(false, "127.0.0.2")
	return r
}

// moveTo changes the answer, after the old one has expired or while it is still cached.
func (r *rig) moveTo(cached bool, addrs ...string) {
	r.dns.Set(target.Name, addrs...)
	if cached {
		r.answer = r.names.Recheck(r.Context(), r.answer)
		return
	}
	r.now = r.now.Add(time.Minute)
	answer, err := r.names.Lookup(r.Context(), target.Name)
	if err != nil {
		r.Fatal(err)
	}
	r.answer = answer
}

// run sends commands to the last address of the answer, unless its connect is made to fail.
func (r *rig) run(commands ...string) cosocket.Fault {
	return r.finish(r.timer.Start(r), commands...)
}

func (r *rig) finish(run *Run, commands ...string) cosocket.Fault {
	fault := cosocket.NoFault
	if len(commands) > 0 {
		fault = run.Fault(target)
	}
	if len(commands) > 0 && fault == cosocket.NoFault {
		addr := netip.AddrPortFrom(r.answer.Addrs[len(r.answer.Addrs)-1], target.Port)
		peer := dial.Peer{Addr: netio.Addr{IP: addr}, Answer: r.answer}
		r.names.Env.Dialled(r.answer)
		run.Answered(cosocket.Link{Target: target, Peer: peer, Names: &r.names}, []byte(strings.Join(commands, "\r\n")))
		run.Kept(target, time.Hour)
	}
	run.End()
	if s := r.timer.servers[target]; s != nil && s.move != nil && s.move.old == unknown {
		(<-r.probed)()
	}
	return fault
}

func TestWhichMovesAreReported(t *testing.T) {
	const beat, row, batch = "ZADD beats 1 me", "HSET rows me x", "RPUSH log x"
	for name, c := range map[string]struct {
		old            condition
		cached, failed bool
		addrs          string
		first, later   string
		want           cosocket.Fault
	}{
		"row, old alive":               {old: answering, first: row, later: beat, want: cosocket.Refusal},
		"row, old gone":                {old: refusing, first: row, later: beat, want: cosocket.Refusal},
		"row, old frozen":              {old: frozen, first: row, later: beat, want: cosocket.ReadTimeout},
		"row, failure was swallowed":   {old: refusing, failed: true, first: row, later: beat, want: cosocket.Refusal},
		"row, one of two is gone":      {old: refusing, addrs: "127.0.0.2", first: row, later: beat, want: cosocket.Refusal},
		"row, both are alive":          {old: answering, addrs: "127.0.0.2", first: row, later: beat},
		"row on every beat":            {old: answering, first: row, later: row + "\n" + beat},
		"only a login is left out":     {old: answering, first: "AUTH secret", later: beat},
		"batches, old alive":           {old: answering, first: "RPUSH other x", later: batch},
		"batches, old gone":            {old: refusing, first: batch, later: batch},
		"script, old gone and cached":  {old: refusing, cached: true, first: "EVAL s 0", later: "EVAL s 0", want: cosocket.Refusal},
		"script, old frozen":           {old: frozen, first: "EVAL s 0", later: "EVAL s 0", want: cosocket.ReadTimeout},
		"script that saw real failure": {old: frozen, failed: true, first: "EVAL s 0", later: "EVAL s 0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.old)
			r.run(c.first, c.later)
			if c.failed {
				r.timer.Start(r).Failed(target)
			}
			r.moveTo(c.cached, append(strings.Fields(c.addrs), "127.0.0.3")...)
			got := []cosocket.Fault{r.run(c.later), r.run(c.later), r.run(c.first, c.later), r.run(c.later)}
			if want := []cosocket.Fault{0, c.want, 0, 0}; !slices.Equal(got, want) || (r.hastened == 2) != (c.want != 0) {
				t.Errorf("faults %v, want %v; hastened %d times", got, want, r.hastened)
			}
		})
	}
}

func TestReconnectByAStaleAnswerIsReportedOnce(t *testing.T) {
	r := newRig(t, answering)
	r.run("SET row x", "SET beat 1")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.names.Stale = time.Hour
	r.moveTo(false, "127.0.0.2")
	got := []cosocket.Fault{r.run("SET beat 2"), r.run("SET beat 3"), r.run("SET row x", "SET beat 4"), r.run("SET beat 5"), r.run("SET beat 6")}
	if !slices.Equal(got, []cosocket.Fault{0, cosocket.Refusal, 0, 0, 0}) {
		t.Error(got)
	}
}

func TestEmptyExtraRunSparesTheNextBatch(t *testing.T) {
	r := newRig(t, refusing)
	r.run("RPUSH log x")
	r.moveTo(true, "127.0.0.3")
	if faults := []cosocket.Fault{r.run("RPUSH log x"), r.run(), r.run("RPUSH log x")}; slices.Max(faults) != cosocket.NoFault {
		t.Error(faults)
	}
}

func TestHeartbeatThatSkipsRunsIsStillTold(t *testing.T) {
	r := newRig(t, refusing)
	r.run("SET row x", "SET beat 1")
	r.moveTo(true, "127.0.0.3")
	r.run("SET beat 2")
	r.run()
	if r.run("SET beat 3") != cosocket.Refusal {
		t.Error("no failure")
	}
}

func TestLastRunOfAnExitingWorkerDoesNotFail(t *testing.T) {
	r := newRig(t, answering)
	r.run("SET row x", "SET beat 1")
	r.moveTo(false, "127.0.0.3")
	r.run("SET beat 2")
	r.exiting = true
	if fault := r.run("DEL row"); fault != cosocket.NoFault {
		t.Error(fault)
	}
}

func TestTimersThatSetEachOtherStayTheSameSeries(t *testing.T) {
	a, b := timer.Site{Line: 1}, timer.Site{Line: 2}
	first := NewTimer(nil, a, false)
	run := first.Start(nil)
	second := run.Sets(b, false)
	if run.Sets(b, false) == second {
		t.Error("two timers of one function share a series")
	}
	if second.Start(nil).Sets(a, false) != first || first.Start(nil).Sets(b, false) != second {
		t.Error("a series was lost")
	}
}

func TestCommandsAreReadFromAnyPrefix(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var data []byte
		var want [][]string
		for range 1 + random.IntN(4) {
			words := make([]string, 1+random.IntN(5))
			data = fmt.Appendf(data, "*%d\r\n", len(words))
			for i := range words {
				words[i] = "a\r\n*1\r\n$-9 "[random.IntN(11):]
				data = fmt.Appendf(data, "$%d\r\n%s\r\n", len(words[i]), words[i])
			}
			want = append(want, words[:min(3, len(words))])
		}
		if got := slices.Collect(commands(data)); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q gave %q", data, got)
		}
		cut := data[:random.IntN(len(data))]
		if got := slices.Collect(commands(cut)); len(got) > len(want) {
			t.Fatalf("%q gave %q", cut, got)
		}
	}
}
