package tests

import (
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// redisClients is a module of three clients, each of which sends commands and ignores the replies.
const redisClients = `local clients = {}
function clients.resty(port, commands)
	local red = require("resty.redis"):new()
	assert(red:connect("127.0.0.1", port))
	for _, c in ipairs(commands) do red[c[1]](red, unpack(c, 2)) end
	red:set_keepalive()
end
function clients.pooled(port, commands)
	local red = assert(require("gateway.redis").new{ host = "127.0.0.1", port = port })
	local pipeline = red:pipeline()
	for _, c in ipairs(commands) do pipeline[c[1]](pipeline, unpack(c, 2)) end
	pipeline:commit()
end
function clients.plain(port, commands)
	local sock = assert(ngx.socket.connect("127.0.0.1", port))
	for _, c in ipairs(commands) do
		assert(sock:send("*" .. #c .. "\r\n"))
		for _, word in ipairs(c) do assert(sock:send{"$", #word, "\r\n", word, "\r\n"}) end
		local size = assert(sock:receive()):match("^%$(%d+)")
		if size then assert(sock:receive(size + 2)) end
	end
	sock:setkeepalive()
end
return clients`

type timerFaults struct {
	Errors   int `json:"errors"`
	Refusals int `json:"redis_refusals"`
	Logged   int `json:"logged_errors"`
}

// A timerCase is a timer's code, and the faults of one run.
type timerCase struct {
	code string
	want timerFaults
}

// expectTimerFaults runs each case once, and checks the page's data and the metrics.
func expectTimerFaults(t *testing.T, g *harness.Gateway, main string, cases map[string]timerCase) {
	t.Helper()
	var starts strings.Builder
	for name, c := range cases {
		g.Write(name+".lua", "ngx.timer.at(0, function() "+c.code+" end)")
		fmt.Fprintf(&starts, "require %q ", name)
	}
	g.Start(main + withStatus + harness.Server("", `lua_package_path "{{prefix}}/?.lua;;"; init_worker_by_lua_block { `+starts.String()+` }`))
	for name, c := range cases {
		site := `{file="` + g.Path(name+".lua") + `",line="1"}`
		harness.Eventually(t, "a run of "+name, func() bool { return metricValue(g, "gateway_timer_runs_total"+site) == 1 })
		metric := func(name string) int { return int(metricValue(g, "gateway_timer_"+name+site)) }
		got := timerFaults{metric("errors_total"), metric("redis_refusals_total"), metric("logged_errors_total")}
		if clean := metric("last_clean_run_timestamp_seconds") > 0; got != c.want || clean != (c.want == timerFaults{}) {
			t.Errorf("%s: clean %v with %+v, want %+v", name, clean, got, c.want)
		}
	}
	var page struct {
		Timers []struct {
			File   string
			Recent []timerFaults
		}
	}
	if err := json.Unmarshal([]byte(g.Get(statusURL+"/status.json").Body), &page); err != nil || len(page.Timers) != len(cases) {
		t.Fatalf("the page has %d timers: %v", len(page.Timers), err)
	}
	for _, timer := range page.Timers {
		if want := cases[strings.TrimSuffix(path.Base(timer.File), ".lua")].want; timer.Recent[0] != want {
			t.Errorf("the page shows %+v for %s, want %+v", timer.Recent[0], timer.File, want)
		}
	}
}

func TestTimerThatRedisRefusesIsNotClean(t *testing.T) {
	t.Parallel()
	good, g := harness.StartRedis(t), harness.New(t)
	locked, full := harness.StartRedis(t, "--requirepass", "secret"), harness.StartRedis(t, "--maxmemory", "1")
	replica := harness.StartRedis(t, "--replicaof", "127.0.0.1", strconv.Itoa(harness.Port(t)))
	g.Write("clients.lua", redisClients)
	const beat = `{"zadd", "beats", "1", "proxy"}`
	cases := map[string]timerCase{}
	add := func(client, name string, redis *harness.Redis, commands string, refusals int) {
		code := fmt.Sprintf(`require("clients").%s(%d, {%s})`, client, redis.Port, commands)
		cases[client+"_"+name] = timerCase{code, timerFaults{Refusals: refusals}}
	}
	for _, client := range []string{"resty", "pooled", "plain"} {
		add(client, "accepted", good, beat+`, {"echo", "\r\n-READONLY is only data\r\n"}, {"get", "missing"}`, 0)
		add(client, "readonly", replica, beat, 1)
		add(client, "noauth", locked, beat, 1)
		add(client, "oom", full, beat, 1)
		add(client, "wrongtype", good, `{"set", "text", "x"}, {"zadd", "text", "1", "proxy"}, {"ping"}`, 1)
	}
	for _, client := range []string{"resty", "plain"} {
		noScript := `{"evalsha", "` + strings.Repeat("0", 40) + `", "0"}`
		add(client, "wrongpass", locked, `{"auth", "guess"}`, 1)
		add(client, "noscript", good, noScript, 1)
		add(client, "script_sent", good, noScript+`, {"eval", "return 1", "0"}`, 0)
	}
	expectTimerFaults(t, g, "", cases)
}

func TestTimerThatLogsAnErrorIsNotClean(t *testing.T) {
	t.Parallel()
	once := timerFaults{Logged: 1}
	expectTimerFaults(t, harness.New(t), "error_log logs/error.log crit; ", map[string]timerCase{
		"warning":    {`ngx.log(ngx.WARN, "slow")`, timerFaults{}},
		"hidden_err": {`ngx.log(ngx.ERR, "no beat")`, once},
		"crit":       {`ngx.log(ngx.CRIT, "no beat")`, once},
		"raw":        {`require("ngx.errlog").raw_log(ngx.ERR, "no beat")`, once},
		"thread":     {`ngx.thread.spawn(function() ngx.sleep(0) ngx.log(ngx.ERR, "no beat") end)`, once},
	})
}
