package luart

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// watch runs the scripts at once on a fake clock, and returns all that is logged
// in the given time.
func watch(t *testing.T, limits Limits, duration time.Duration, scripts ...string) (log []string, last Snapshot) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		r := newRig(limits)
		stop := r.rt.Watch()
		time.Sleep(time.Millisecond) // Keeps the scripts off the watchdog's ticks.
		for _, script := range scripts {
			go r.run(script)
		}
		time.Sleep(duration)
		stop()
		log, last = r.log.take(), r.rt.Snapshot()
		r.Close()
		synctest.Wait()
	})
	for i, line := range log {
		log[i], _, _ = strings.Cut(strings.TrimPrefix(line, "lua handler has not returned: "), "\n")
	}
	return log, last
}

func TestWatchdogReports(t *testing.T) {
	const (
		stall = "phase: timer, handler: t.lua:1, at: t.lua:2, elapsed: "
		wait  = "phase: timer, handler: t.lua:1, at: t.lua:2, waiting on: receive from 127.0.0.1:6379, elapsed: "
		every = "phase: timer, handler: t.lua:2, at: t.lua:3, waiting on: sleep, elapsed: "
	)
	for name, c := range map[string]struct {
		limits  Limits
		scripts []string
		want    []string
	}{
		"below the thresholds":      {DefaultLimits, []string{"for _ = 1, 4 do block(0.9) receive(59) end"}, nil},
		"switched off":              {Limits{}, []string{"block(100) receive(100)"}, nil},
		"waits meant to be long":    {DefaultLimits, []string{"join(spawn(function() sleep(200) end))"}, nil},
		"a stall repeats, and ends": {DefaultLimits, []string{"sleep(10)\nblock(2.6)"}, []string{stall + "11.1s", stall + "12.1s"}},
		"a wait repeats, and ends":  {DefaultLimits, []string{"sleep(10)\nreceive(150)"}, []string{wait + "70.1s", wait + "130.1s"}},
		"one line is one report":    {DefaultLimits, slices.Repeat([]string{"\nreceive(100)"}, 3), []string{wait + "60.1s, count: 3"}},
		"a whole run of every": {
			DefaultLimits, []string{"\nevery(200, function()\nfor _ = 1, 10 do sleep(7) end end)"}, []string{every + "63.1s"},
		},
		"one long sleep in every": {DefaultLimits, []string{"every(200, function() sleep(70) receive(5) end)"}, nil},
		"a blocking call is aborted when it returns": {
			Limits{BusyLimit: 30 * time.Second}, []string{"pcall(block, 31) for _ = 1, 2 do end receive(500)"},
			[]string{"lua handler aborted: held its worker for longer than lua_busy_limit (30s): phase: timer, handler: t.lua:1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, last := watch(t, c.limits, 300*time.Second, c.scripts...)
			if !slices.Equal(got, c.want) || len(last.Stuck) > 0 {
				t.Errorf("got  %q\nwant %q\nstill stuck: %v", got, c.want, last.Stuck)
			}
		})
	}
}

func TestSnapshotShowsStuckCallsAndTimers(t *testing.T) {
	_, s := watch(t, DefaultLimits, 100*time.Second,
		"receive(500)", "local n = 0\nevery(30, function() n = n + 1 assert(n ~= 2) end)")
	if len(s.Stuck) != 1 || s.Stuck[0].Elapsed != 100*time.Second || s.LongWaits != 1 || s.Workers[0].Waiting != 1 {
		t.Errorf("got %+v", s)
	}
	if beat := s.Timers[0]; beat.File != "t.lua" || beat.Line != 2 || beat.Runs != 3 || beat.Errors != 1 || !beat.Recent[1].Failed {
		t.Errorf("got %+v", beat)
	}
}
