package tests

import (
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/google/go-dap"

	"gateway/tests/harness"
)

const debuggedConfig = `worker_processes 2; events {} http {
	lua_package_path "${prefix}lua/?.lua;;"; %s
	init_by_lua_block { require "cart" }
	server { listen {{port}};
		location / { content_by_lua_block {
			local items = {2, 3, label = "x"}
			-- a comment
			local sum = require("cart").total(items)
			ngx.sleep(0.001)
			ngx.print(sum)
		} }
		location /generator { content_by_lua_block {
			local total = coroutine.wrap(require("cart").total)({1})
			ngx.print(total)
		} }
	}
}`

const debuggedModule = `local M, rate = {}, 10

function M.total(items)
	local sum = 0
	for _, price in ipairs(items) do
		sum = sum + price * rate
	end
	return sum
end

return M
`

func startDebugged(t *testing.T, inHTTP string) (*harness.Gateway, *dapClient) {
	g := harness.New(t)
	g.Write("lua/cart.lua", debuggedModule)
	startDev(t, g, fmt.Sprintf(debuggedConfig, inHTTP), "--debug={{port_debug}}")
	return g, attachDebugger(t, g)
}

// getLater gives the status and body once they have come.
func getLater(g *harness.Gateway, target string) <-chan string {
	reply := make(chan string, 1)
	go func() {
		r, err := g.Try("GET", target, "")
		reply <- fmt.Sprint(r.Status, " ", r.Body, " ", err)
	}()
	return reply
}

func TestDebuggerStopsStepsAndInspects(t *testing.T) {
	t.Parallel()
	g, c := startDebugged(t, "")
	c.expect(c.breakAt(g.Path(harness.ConfFile), "", 2, 7, 11), "[0 8 0]")
	reply := getLater(g, "/?who=me")
	c.expectStop("breakpoint nginx.conf:8")
	c.expect(c.variables(c.scope(1, 0)), `items={2, 3, label = "x"}`)
	c.expect(c.variables(c.evaluate(1, "items").VariablesReference), `[1]=2 [2]=3 label="x"`)
	c.expect(c.evaluate(1, "ngx.var.arg_who, #items").Result, `"me", 2`)
	c.expect(c.evaluate(1, "ngx.sleep(0.001) return require('cart').total({1})").Result, "10")
	expectText(t, "errors", c.refusal("items.no.such")+c.refusal("1 +")+c.refusal("end, function()"), "attempt to index field 'no'", "near '<eof>'")

	c.resume("stepIn")
	c.expectStop("step cart.lua:4 nginx.conf:8")
	c.expect(c.variables(c.scope(1, 1)), "rate=10")
	c.expect(c.evaluate(2, "items.label").Result, `"x"`)
	c.resume("next")
	c.expectStop("step cart.lua:5 nginx.conf:8")
	c.expect(c.breakAt(g.Path("lua/cart.lua"), "price == 3", 6), "[6]")
	c.resume("continue")
	c.expectStop("breakpoint cart.lua:6 nginx.conf:8")
	c.expect(c.variables(c.scope(1, 0)), `items={2, 3, label = "x"} sum=20 _=2 price=3`)
	c.evaluate(1, "sum, rate = 1000, rate * 2")
	ask[*dap.SetVariableResponse](c, "setVariable", dap.SetVariableArguments{VariablesReference: c.scope(1, 0), Name: "price", Value: "price + 1"})
	c.resume("stepOut")
	c.expectStop("step nginx.conf:9")
	c.resume("next")
	c.expectStop("step nginx.conf:10")
	c.resume("continue")
	c.expect(<-reply, "200 1080 <nil>")
	c.expect(c.refusal("1"), "no Lua is stopped")

	c.breakAt(g.Path("lua/cart.lua"), "", 8)
	reply = getLater(g, "/generator")
	c.expectStop("breakpoint cart.lua:8 nginx.conf:13")
	c.expect(c.refusal("ngx.exit(403)"), "that ended the handler")
	awaitEvent[*dap.ContinuedEvent](c)
	expectText(t, "the reply", <-reply, "403 ")

	ask[*dap.PauseResponse](c, "pause", dap.PauseArguments{ThreadId: 1})
	ask[*dap.ThreadsResponse](c, "threads", nil)
	reply = getLater(g, "/generator")
	c.expectStop("pause nginx.conf:13")
	ask[*dap.DisconnectResponse](c, "disconnect", nil)
	expectText(t, "the reply", <-reply, "200 ")
}

func TestDebuggerKeepsWhatItShows(t *testing.T) {
	t.Parallel()
	g, c := startDebugged(t, "")
	c.breakAt(g.Path("lua/cart.lua"), "", 4)
	getLater(g, "/")
	c.expectStop("breakpoint cart.lua:4 nginx.conf:8")
	c.evaluate(1, "package.loaded.weak = setmetatable({{1}, {2}}, {__mode = 'v'}) return package.loaded.weak[1]")
	harness.Eventually(t, "a pass", func() bool { return c.evaluate(1, "collectgarbage() return package.loaded.weak[2]").Result == "nil" })
	c.expect(c.evaluate(1, "package.loaded.weak[1]").Result, "{1}")

	// A stopped call does not hold a shutdown back.
	g.Signal(syscall.SIGINT)
	awaitEvent[*dap.TerminatedEvent](c)
	if r := g.Wait(); r.Code != 0 {
		t.Errorf("status %d", r.Code)
	}
}

func TestWatchdogLeavesAStoppedWorkerAlone(t *testing.T) {
	t.Parallel()
	g, c := startDebugged(t, "lua_busy_limit 2s;")
	c.breakAt(g.Path("lua/cart.lua"), "", 4)
	reply := getLater(g, "/")
	c.expectStop("breakpoint cart.lua:4 nginx.conf:8")
	// The end of a later, endless call shows that the limit has passed.
	g.Write(harness.ConfFile, fmt.Sprintf(debuggedConfig, `lua_busy_limit 2500ms; server { listen {{port_spin}}; location / { content_by_lua_block { while true do end } } }`))
	harness.Eventually(t, "the reload", func() bool { return harness.Listening(harness.Addr(g.Port("port_spin"))) })
	expectText(t, "the endless handler", <-getLater(g, "http://127.0.0.1:{{port_spin}}/"), "500 ")
	expectNoText(t, "the log", g.Output(), "cart.lua:")
	_ = c.conn.Close()
	c.expect(<-reply, "200 50 <nil>")
}

func TestDebuggerTakesOneClientAndNoHTTP(t *testing.T) {
	t.Parallel()
	g, first := startDebugged(t, "")
	first.expect(ask[*dap.ErrorResponse](dialDebugger(t, g), "threads", nil).Message, "another debugger is attached")
	first.expect(ask[*dap.ErrorResponse](first, "stepBack", nil).Message, "stepBack is not supported")
	first.expect(first.breakAt(g.Path("missing.lua"), "", 1), "[0]")
	ask[*dap.DisconnectResponse](first, "disconnect", nil)

	page := dialDebugger(t, g)
	harness.Must(io.WriteString(page.conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 21\r\n\r\n"+`{"command":"threads"}`))
	if reply, _ := io.ReadAll(page.conn); len(reply) > 0 {
		t.Errorf("HTTP got %q", reply)
	}
	attachDebugger(t, g)
}
