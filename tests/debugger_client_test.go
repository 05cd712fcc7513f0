package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-dap"

	"gateway/tests/harness"
)

// dapClient talks as an editor does. go-dap decodes all that it gets, by the protocol's schema.
type dapClient struct {
	t      *testing.T
	conn   net.Conn
	in     *bufio.Reader
	seq    int
	events []dap.Message
}

func dialDebugger(t *testing.T, g *harness.Gateway) *dapClient {
	conn := harness.Must(net.Dial("tcp", harness.Addr(g.Port("port_debug"))))
	t.Cleanup(func() { _ = conn.Close() })
	return &dapClient{t: t, conn: conn, in: bufio.NewReader(conn)}
}

func attachDebugger(t *testing.T, g *harness.Gateway) *dapClient {
	c := dialDebugger(t, g)
	ask[*dap.InitializeResponse](c, "initialize", dap.InitializeRequestArguments{AdapterID: "lua", LinesStartAt1: true, ColumnsStartAt1: true})
	awaitEvent[*dap.InitializedEvent](c)
	ask[*dap.AttachResponse](c, "attach", struct{}{})
	ask[*dap.ConfigurationDoneResponse](c, "configurationDone", nil)
	return c
}

func (c *dapClient) read() dap.Message {
	c.t.Helper()
	_ = c.conn.SetReadDeadline(time.Now().Add(time.Minute))
	message, err := dap.ReadProtocolMessage(c.in)
	if err != nil {
		c.t.Fatal(err)
	}
	return message
}

func ask[Response dap.Message](c *dapClient, command string, arguments any) Response {
	c.t.Helper()
	c.seq++
	text := harness.Must(json.Marshal(map[string]any{"seq": c.seq, "type": "request", "command": command, "arguments": arguments}))
	if err := dap.WriteBaseMessage(c.conn, text); err != nil {
		c.t.Fatal(err)
	}
	for {
		switch message := c.read().(type) {
		case dap.EventMessage:
			c.events = append(c.events, message)
		case Response:
			return message
		default:
			c.t.Fatalf("%s %v: %+v", command, arguments, message)
		}
	}
}

func awaitEvent[Event dap.Message](c *dapClient) Event {
	c.t.Helper()
	if len(c.events) == 0 {
		c.events = append(c.events, c.read())
	}
	event, ok := c.events[0].(Event)
	if !ok {
		c.t.Fatalf("got %+v, want a %T", c.events[0], event)
	}
	c.events = c.events[1:]
	return event
}

// breakAt returns the lines that the breakpoints were put on, with 0 for a refused one.
func (c *dapClient) breakAt(path, condition string, lines ...int) string {
	c.t.Helper()
	args := dap.SetBreakpointsArguments{Source: dap.Source{Path: path}}
	for _, line := range lines {
		args.Breakpoints = append(args.Breakpoints, dap.SourceBreakpoint{Line: line, Condition: condition})
	}
	var placed []int
	for _, b := range ask[*dap.SetBreakpointsResponse](c, "setBreakpoints", args).Body.Breakpoints {
		if !b.Verified {
			b.Line = 0
		}
		placed = append(placed, b.Line)
	}
	return fmt.Sprint(placed)
}

// expectStop takes the reason and the stack, as in "step a.lua:3 nginx.conf:7".
func (c *dapClient) expectStop(want string) {
	c.t.Helper()
	got := awaitEvent[*dap.StoppedEvent](c).Body.Reason
	for _, frame := range ask[*dap.StackTraceResponse](c, "stackTrace", dap.StackTraceArguments{ThreadId: 1}).Body.StackFrames {
		got += fmt.Sprintf(" %s:%d", filepath.Base(frame.Source.Path), frame.Line)
	}
	c.expect(got, want)
}

func (c *dapClient) expect(got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}

func (c *dapClient) resume(how string) {
	c.t.Helper()
	if r := ask[dap.ResponseMessage](c, how, dap.NextArguments{ThreadId: 1}).GetResponse(); !r.Success {
		c.t.Fatal(how, r.Message)
	}
}

func (c *dapClient) scope(frame, index int) int {
	c.t.Helper()
	return ask[*dap.ScopesResponse](c, "scopes", dap.ScopesArguments{FrameId: frame}).Body.Scopes[index].VariablesReference
}

func (c *dapClient) variables(reference int) string {
	c.t.Helper()
	var texts []string
	for _, v := range ask[*dap.VariablesResponse](c, "variables", dap.VariablesArguments{VariablesReference: reference}).Body.Variables {
		texts = append(texts, v.Name+"="+v.Value)
	}
	return strings.Join(texts, " ")
}

func (c *dapClient) evaluate(frame int, code string) dap.EvaluateResponseBody {
	c.t.Helper()
	return ask[*dap.EvaluateResponse](c, "evaluate", dap.EvaluateArguments{FrameId: frame, Expression: code}).Body
}

func (c *dapClient) refusal(code string) string {
	c.t.Helper()
	return ask[*dap.ErrorResponse](c, "evaluate", dap.EvaluateArguments{FrameId: 1, Expression: code}).Message
}
