package tests

import (
	"cmp"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"gateway/tests/harness"
)

// holds waits until a JavaScript function returns true.
func (b tab) holds(what, function string) {
	b.t.Helper()
	harness.Eventually(b.t, what, func() bool {
		result, err := b.page.Eval(function)
		return err == nil && result.Value.Bool()
	})
}

func (b tab) hides(selector, text string) {
	b.t.Helper()
	harness.Eventually(b.t, "no "+selector+" with "+text, func() bool { return !b.has(selector, text) })
}

// openStarter runs the starter project with more locations, and opens its page.
func openStarter(t *testing.T, locations string) (*harness.Gateway, tab) {
	t.Helper()
	harness.Need(t, "chromium")
	g := harness.New(t)
	copyExample(t, g, strings.NewReplacer(
		"INTERVAL = 1", "INTERVAL = 0.2", "TIMEOUT_MS = 1000", "TIMEOUT_MS = 60000", "lua_shared_dict", "lua_stall_warn 100ms; lua_busy_limit 0; lua_shared_dict",
	).Replace)
	g.Write("conf/locations/test.conf", locations)
	launchDev(t, g, devCommand(t, g))
	b := openTab(t, g.Expand(devPage))
	b.shows("#timers .run.ok", "")
	return g, b
}

// lowContrast lists the pills whose text has less than 4.5:1 against what is behind it.
const lowContrast = `() => {
	const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
	const luminance = colours => {
		for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
		return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3).map(c => c / 255)
			.map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	};
	return ["header", "section"].flatMap(place => ["ok", "warn", "bad", "soft"].flatMap(tone => {
		const node = document.querySelector(place).appendChild(pill(tone, "x")), behind = [];
		for (let e = node; e; e = e.parentElement) behind.unshift(getComputedStyle(e).backgroundColor);
		const ratio = luminance(behind) / luminance([getComputedStyle(node).color]);
		node.remove();
		return Math.max(ratio, 1 / ratio) < 4.5 ? [place + " " + tone + " " + ratio] : [];
	})).join();
}`

func TestStatusPageSaysWhyARequestFailed(t *testing.T) {
	t.Parallel()
	g, b := openStarter(t, `
		location /closed { proxy_pass http://127.0.0.1:{{port_closed}}; }
		location /denied { deny all; }
		location /late { content_by_lua_block { ngx.say("hi") error("x") } }
		location /filter { header_filter_by_lua_block { error("in the filter") } return 200; }
		location /ok { return 200; }
		location /calls { content_by_lua_block {
			require("example.store").pipeline(function(red) red:get("absent") red:get("example:routes") end)
			require("gateway.http").request("http://127.0.0.1:{{port}}/denied?key=s3cret")
			local sock = ngx.socket.tcp()
			sock:connect("127.0.0.1", {{port}})
			sock:send("HEAD /ok HTTP/1.0\r\nHost: plain\r\n\r\n")
			sock:receive()
		} }`)
	for _, c := range []struct{ path, host, selector, text string }{
		{"/unknown", "nobody.localhost", ".step.lua.refused", "ended the request with 404"},
		{"/unknown2", "nobody.localhost", ".step.redis", "answered nil"},
		{"/closed", "", ".step.content.failed", "ended the request with 502"},
		{"/closed2", "", ".logged", "Connection refused) while connecting to upstream"},
		{"/denied2", "", ".step.refused", "access phase"},
		{"/late", "", "summary .pill.bad", "error"},
		{"/filter", "", "summary .pill.bad", "error"},
		{"/calls1", "", ".step.redis.failed", "GET example:routes: WRONGTYPE"},
		{"/calls2", "", ".step.redis", "answered nil to GET absent"},
		{"/calls3", "", ".step.http.refused", "/denied?key=***"},
		{"/calls4", "", ".step.http", "HEAD plain/ok"},
	} {
		g.Raw("GET " + c.path + " HTTP/1.0\r\nHost: " + cmp.Or(c.host, "localhost") + "\r\n\r\n")
		b.click("#requests summary", c.path)
		b.shows("#requests details[open] "+c.selector, c.text)
		b.click("#requests details[open] summary", c.path)
	}

	for _, scheme := range []string{"light", "dark"} {
		media := proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if err := media.Call(b.page); err != nil {
			t.Fatal(err)
		}
		if low := b.page.MustEval(lowContrast).Str(); low != "" {
			t.Errorf("in the %s scheme: %s", scheme, low)
		}
	}

	b.page.MustSetViewport(375, 700, 1, false)
	g.Get("/closed/" + strings.Repeat("long/", 60) + "end")
	b.click("#requests summary", "long/end")
	b.holds("text that fits", `() => document.documentElement.scrollWidth <= 375 && [...document.querySelectorAll("details[open] code")]
		.every(e => e.scrollWidth <= e.clientWidth + 1 && e.getBoundingClientRect().right <= 375)`)

	const top = `() => document.querySelector("details[open]").getBoundingClientRect().top - document.getElementById("requests").getBoundingClientRect().top`
	before := b.page.MustEval(top).Num()
	for range 60 {
		g.Get("/ok")
	}
	g.Get("/ok/last")
	b.shows("#requests summary", "/ok/last")
	b.shows("#newer", "newer")
	if after := b.page.MustEval(top).Num(); after < before-2 || after > before+2 {
		t.Errorf("the open row moved from %v to %v", before, after)
	}
	b.holds("the focus on the open row", `() => document.activeElement.matches("details[open] summary")`)
}

func TestStatusPageFollowsSavesAndOutages(t *testing.T) {
	t.Parallel()
	g, b := openStarter(t, `
		location /once { content_by_lua_block { ngx.timer.at(0, function() end) } }
		location /loop { content_by_lua_block { while true do end } }`)
	for range 3 {
		g.Get("/once")
	}
	b.page.MustEval(`() => getSelection().selectAllChildren(document.querySelector("main"))`)
	b.shows("#paused", "paused")
	g.Do("POST", devPage+"/dev/freeze-redis", "")
	b.shows("#banners", "heartbeat.lua:17 has finished no run")
	b.holds("a gap for the heartbeat alone", `() => [...document.querySelectorAll(".timer")]
		.map(e => e.innerText.includes("heartbeat") === Boolean(e.querySelector(".gap"))).join() === "true,true"`)
	b.page.MustEval(`() => getSelection().empty()`)
	b.hides("#paused", "")
	b.click("#freeze", "Thaw Redis")
	b.hides("#banners", "heartbeat")

	const file = "lua/example/heartbeat.lua"
	good := g.Read(file)
	g.Write(file, "\n\nlocal = 1\n"+good)
	b.shows("#banners code", file+":3:")
	g.Write(file, strings.Replace(good, "    local row =", `error("no start") local row =`, 1))
	b.shows("#banners code", "heartbeat.lua:34: no start")
	b.shows("#readiness", "with errors")
	g.Write(file, "\n"+good)
	b.shows("#timers .timer", "heartbeat.lua:18")
	b.hides("#banners code", "")
	b.holds("the runs from before the saves", `async () => {
		const beats = (await (await fetch("status.json")).json()).timers.filter(t => t.file.includes("heartbeat"));
		return beats.length === 1 && beats[0].recent.some((run, i, all) => i > 0 && new Date(run.start) - new Date(all[i - 1].start) > 500 || run.seconds > 1);
	}`)

	go func() { _, _ = g.Try("GET", "/loop", "") }()
	b.holds("one counted row", `() => {
		const rows = [...document.querySelectorAll("#errors tr")].filter(row => /not returned: phase: content.*test.conf:3/.test(row.innerText));
		return rows.length === 1 && rows[0].lastChild.innerText > 2;
	}`)
	g.Write(file, "\n\n"+good)
	b.shows("#timers .timer", "heartbeat.lua:19")
	b.shows("#stuck tr", "test.conf:3")

	g.Kill()
	b.shows("#banners", "Last contact was at")
	b.click("#move", "Move Redis")
	b.shows("#outcome", "did not answer")
	launchDev(t, g, devCommand(t, g))
	b.hides("#outcome, #banners", "not answer")
}

func TestDevErrorPageMasksTheTarget(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), harness.Server(`location / { content_by_lua_block { error("for " .. ngx.var.request_uri) } }`))
	for _, target := range []string{"/hi?password=s3cret", "/hi;password=s3cret", "/hi;sid=s3cret/x", "/hi?a;b=s3cret"} {
		page := g.Get(target).Body
		expectText(t, target, page, "=***")
		expectNoText(t, target, page, "s3cret")
	}
	g.WaitOutput(`500 GET /hi\?a;b`)
	expectNoText(t, "the report", g.Get(devPage+"/status.json").Body, "s3cret")
}
