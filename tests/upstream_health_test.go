package tests

import (
	"io"
	"net/http"
	"testing"

	"gateway/tests/harness"
)

// checkedBackend answers "x", and answers each health check only when the test gives it a status.
type checkedBackend struct {
	*harness.Backend
	t        *testing.T
	verdicts chan int
	waiting  chan struct{}
}

func startCheckedBackend(t *testing.T) *checkedBackend {
	b := &checkedBackend{t: t, verdicts: make(chan int), waiting: make(chan struct{}, 8)}
	b.Backend = harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ready" || r.Host != "app.test" {
			_, _ = io.WriteString(w, "x")
			return
		}
		b.waiting <- struct{}{}
		select {
		case status := <-b.verdicts:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	})
	return b
}

// answer answers the waiting check, and returns once the next shows that the verdict has been taken in.
func (b *checkedBackend) answer(status int) {
	b.verdicts <- status
	awaitClosed(b.t, "the next health check", b.waiting)
}

func checking(parameters string) string {
	return harness.Server(`location / {
		proxy_set_header Host app.test;
		proxy_pass http://u;
		health_check uri=/ready interval=1ms `+parameters+`;
	}`, `upstream u { zone u 64k; server {{checked}}; server {{b}} backup; }`)
}

func TestHealthCheckCountsFailsAndPasses(t *testing.T) {
	t.Parallel()
	g, b := withBackends(t), startCheckedBackend(t)
	g.Vars["checked"] = b.Addr
	g.Start(checking("fails=2 passes=3 jitter=1ms"))
	awaitClosed(t, "the first health check", b.waiting)
	got := g.Get("/").Body
	for _, status := range []int{503, 200, 503, 404, 200, 302, 503, 200, 200, 200} {
		b.answer(status)
		got += g.Get("/").Body
	}
	if want := "xxxxbbbbbbx"; got != want {
		t.Errorf("answers after each check: %s, want %s", got, want)
	}
	g.WaitLog(`\[warn\].* peer is unhealthy: status 404 Not Found, upstream: "u", peer: ` + b.Addr)
	g.WaitLog(`\[notice\].* peer is healthy, upstream: "u", peer: ` + b.Addr)
}

func TestMandatoryHealthCheckAndReload(t *testing.T) {
	t.Parallel()
	g, b := withBackends(t), startCheckedBackend(t)
	g.Vars["checked"] = b.Addr
	g.Start(checking("mandatory passes=5"))
	awaitClosed(t, "the first health check", b.waiting)
	if got := g.Get("/").Body; got == "x" {
		t.Error("an unchecked peer was used")
	}
	b.answer(200)
	g.Get("/").Expect(200, "x")
	g.Reload()
	g.Get("/").Expect(200, "x") // though no check of this configuration has been answered
}

func TestHealthCheckMistakes(t *testing.T) {
	t.Parallel()
	for inside, want := range map[string]string{
		`health_check;`:                                         "health check requires an upstream",
		`health_check; proxy_pass http://$host;`:                "health check requires an upstream",
		`health_check interval=0; proxy_pass http://127.0.0.1;`: `invalid parameter "interval=0"`,
		`health_check match=m; proxy_pass http://127.0.0.1;`:    `"match" parameter is not supported`,
	} {
		harness.Refused(t, harness.Server("location / { "+inside+" }"), want)
	}
}
