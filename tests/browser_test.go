package tests

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"gateway/tests/harness"
)

// tab is a page in a real Chromium.
type tab struct {
	t    *testing.T
	page *rod.Page
}

// openTab fails the test if the page throws, breaks its own policy, or loads from anywhere but origin.
func openTab(t *testing.T, origin string) tab {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + harness.TempDir(t), "--remote-debugging-port=0", "--window-size=1200,1200",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	cmd := exec.Command(harness.Need(t, "chromium"), append(args, "about:blank")...)
	cmd.Env = append(os.Environ(), "TMPDIR="+harness.TempDir(t))
	socket := harness.Spawn(t, cmd).WaitOutput(`DevTools listening on (\S+)\n`)[1]
	page := rod.New().Context(t.Context()).ControlURL(socket).NoDefaultDevice().
		WithPanic(func(err any) { t.Fatal(err) }).MustConnect().MustPage()

	var mu sync.Mutex
	var faults []string
	fault := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, text)
	}
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { fault(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				fault(e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				fault("it loaded " + e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			t.Error(slices.Compact(faults))
		}
	})
	page.MustNavigate(origin + "/")
	return tab{t, page}
}

// shows waits until an element that matches selector is visible and has text.
func (b tab) shows(selector, text string) {
	b.t.Helper()
	harness.Eventually(b.t, selector+" with "+text, func() bool { return b.has(selector, text) })
}

func (b tab) has(selector, text string) bool {
	result, err := b.page.Eval(`(selector, text) =>
		[...document.querySelectorAll(selector)].some(e => e.checkVisibility() && e.innerText.includes(text))`, selector, text)
	return err == nil && result.Value.Bool()
}

func (b tab) click(selector, text string) {
	b.t.Helper()
	b.shows(selector, text)
	b.page.Timeout(harness.Patience).MustElementR(selector, text).MustClick()
}

func TestStatusPageInChromium(t *testing.T) {
	t.Parallel()
	harness.Need(t, "chromium")
	const markup = "<img src=x onerror=alert(1)>"
	g := harness.New(t)
	copyExample(t, g, strings.NewReplacer("INTERVAL = 1", "INTERVAL = 0.1", "TIMEOUT_MS = 1000", "TIMEOUT_MS = 60000").Replace)
	g.Write("conf/locations/test.conf", `
		location /log { content_by_lua_block { ngx.log(ngx.ERR, "`+markup+`") } }
		location /hasty { content_by_lua_block { ngx.timer.at(0, function()
			ngx.socket.tcp():connect("127.63.79.200", 1)
		end) } }
		location /unready { content_by_lua_block { require("gateway.health").set("cache", false, "cold") } }`)
	launchDev(t, g, devCommand(t, g))
	b := openTab(t, g.Expand(devPage))

	b.shows("#readiness", "ready")
	b.shows("#timers .timer", "lua/example/heartbeat.lua")
	b.shows("#timers .run.ok", "")
	b.shows("#names tr", "127.63.79.1")
	b.shows("#pools tr", "redis.dev.test:6379")
	b.shows("#dictionaries tr", "routes")
	b.shows("#workers tr", "ok")

	g.Get("/shop").Expect(200, "Hello from the demo backend: GET /shop\n")
	b.shows("#upstreams tr", "chosen per request")
	b.click("#requests summary", "/shop")
	b.shows("#requests .step.lua", "access_by_lua")
	b.shows("#requests .step.redis", "HGET example:routes")

	g.Raw("GET /log/<b>bold</b> HTTP/1.0\r\n\r\n")
	b.shows("#errors tr", markup)
	b.shows("#requests summary", "/log/<b>bold</b>")
	if b.has("main img, main b", "") || !b.has("#requests .step.redis", "HGET") {
		t.Error("text became markup, or an update closed the open request")
	}

	b.click("#freeze", "Freeze Redis")
	b.shows("#timers .strip .gap", "")
	b.click("#freeze", "Thaw Redis")
	b.click("#move", "Move Redis")
	b.shows("#names tr", "127.63.79.2")
	b.click("#move-empty", "empty")
	b.shows("#outcome", "lost its data")
	b.click("#dns", "Fail DNS")
	b.shows("#dns", "Restore DNS")
	g.Get("/hasty")
	b.shows("#timers .run.warn", "")

	g.Get("/unready")
	b.shows("#banners", "Not ready: cache: cold")
	g.Kill()
	b.shows("#readiness", "no answer")

	production := harness.New(t)
	production.Vars["port_status"] = g.Expand("{{port_status}}")
	production.Start("status_listen 127.0.0.1:{{port_status}}; " + harness.Server("", "upstream api { server 127.0.0.1:{{port2}} down; }"))
	b.shows("#upstreams tr", "down")
	if b.has("button, #traffic", "") {
		t.Error("a production gateway's page has buttons or requests")
	}
}
