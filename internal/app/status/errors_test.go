package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gateway/internal/sys/errlog"
)

func TestAStuckHandlerIsOneRow(t *testing.T) {
	var e recentErrors
	log := errlog.New(errlog.Target{Sink: &e, Level: errlog.Warn})
	log.Logf(errlog.Error, "init_worker_by_lua error: error loading module 'a':\n\ta.lua:3: unexpected symbol\nstack traceback:")
	for i := range 2 * maxErrors {
		log.Logf(errlog.Warn, "lua handler has not returned: phase: content, handler: a.lua:1, at: a.lua:%d, elapsed: %ds", i%3, i)
	}
	rows := e.newestFirst()
	if len(rows) != 2 || rows[0].Count != 2*maxErrors {
		t.Errorf("got %s", fmt.Sprint(rows))
	}
	want := []string{"init_worker_by_lua error: error loading module 'a': a.lua:3: unexpected symbol"}
	if got := e.from(inWorkerStart, time.Time{}); !slices.Equal(got, want) || len(e.from(inLoad, time.Time{})) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestMaskHidesValuesAfterASemicolon(t *testing.T) {
	if got := Mask("GET /a;sid=1/b;password=2?x=3;y=4 failed; n=5"); got != "GET /a;sid=*** failed; n=5" {
		t.Errorf("got %q", got)
	}
}
