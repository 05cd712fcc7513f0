package supervisor

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gateway/internal/sys/hostio"
)

// confinedChild has started on a configuration with one log, and has given up root.
func confinedChild(t *testing.T, folder string) (*supervisor, func(request) reply) {
	settings := Settings{PidFile: folder + "/pid"}
	s := &supervisor{listeners: map[string]*listener{}, logs: map[string]descriptor{}, child: &process{fresh: true}}
	s.opts.Survey = func(host hostio.Host) (Settings, error) {
		_, err := host.ReadFile(folder + "/named")
		return settings, err
	}
	ask := func(q request) reply {
		r := s.answer(s.child, q)
		_ = hostio.CloseAll([]*os.File{r.file})
		return r
	}
	for _, q := range []request{
		{Op: opBegin}, {Op: opOpenLog, Path: folder + "/log"}, {Op: opDescribe, Settings: &settings},
		{Op: opKeep, Number: 1, Path: "/a.lua", Data: []byte("root's")}, {Op: opConfine, Number: os.Getuid()}, {Op: opCommit},
	} {
		if r := ask(q); r.err() != nil {
			t.Fatal(q.Op, r.err())
		}
	}
	return s, ask
}

func TestAConfinedChildGetsOnlyWhatRootSawNamed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	named, secret, other := filepath.Join(folder, "named"), filepath.Join(folder, "secret"), filepath.Join(folder, "other")
	_, _ = os.WriteFile(named, []byte("as read"), 0o600), os.WriteFile(secret, nil, 0o600)
	s, ask := confinedChild(t, folder)
	socket := hostio.ListenSpec{Addr: netip.MustParseAddrPort("127.0.0.1:0")}
	refuseAll := func(when string) {
		ask(request{Op: opDescribe, Settings: &Settings{PidFile: other, Sockets: []hostio.ListenSpec{socket}, Dicts: map[string]int64{"d": 1}}})
		for _, q := range []request{
			{Op: opBegin}, {Op: opReadFile, Path: secret}, {Op: opGlob, Path: folder + "/*"}, {Op: opOpenLog, Path: other},
			{Op: opMakeDir, Path: other}, {Op: opListen, Spec: socket}, {Op: opDict, Path: "d"}, {Op: opConfine}, {Op: 200},
		} {
			if r := ask(q); r.err() == nil {
				t.Errorf("%s, %+v was granted", when, q)
			}
		}
	}
	refuseAll("while serving")
	if r := ask(request{Op: opOpenLog, Path: folder + "/log"}); r.err() != nil {
		t.Errorf("reopening: %v", r.err())
	}

	s.reloadWanted = true
	ask(request{Op: opBegin})
	refuseAll("in a reload")
	_ = os.WriteFile(named, []byte("changed"), 0o600)
	if r := ask(request{Op: opReadFile, Path: named}); string(r.Data) != "as read" {
		t.Errorf("got %q, %v", r.Data, r.err())
	}
	if r := ask(request{Op: opCommit}); r.err() != nil {
		t.Error(r.err())
	}
	if _, err := os.Stat(other); err == nil {
		t.Error("the child made root write a file")
	}
}

func TestCodeFromAConfinedChildIsNotForRoot(t *testing.T) {
	t.Parallel()
	s, ask := confinedChild(t, t.TempDir())
	ask(request{Op: opKeep, Number: 1, Path: "/a.lua", Data: []byte("the user's")})
	ask(request{Op: opKeep, Number: 1, Path: "/b.lua", Data: []byte("the user's")})
	s.child = &process{}
	if load := ask(request{Op: opBegin}).Load; !load.Sealed || len(load.RootCode) != 1 || string(load.RootCode["/a.lua"]) != "root's" || len(load.Code) != 2 {
		t.Errorf("the next child gets %+v", load)
	}
}

func TestBackOff(t *testing.T) {
	t.Parallel()
	var b backOff
	now := time.Now()
	for i, want := range []int64{0, 0, 0, 10, 20, 40, 80, 160, 320, 640, 1280, 2000, 2000} {
		if got := b.next(time.Time{}, now); got.Milliseconds() != want {
			t.Errorf("pause %d is %v", i, got)
		}
	}
	if brief, steady := b.next(now, now), b.next(now.Add(-time.Second), now); brief != 250*time.Millisecond || steady != 0 {
		t.Errorf("%v after brief service, and %v after steady service", brief, steady)
	}
}
