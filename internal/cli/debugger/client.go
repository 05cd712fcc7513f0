package debugger

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-dap"
	lua "github.com/yuin/gopher-lua"
)

// thread is the one thread that a client sees.
const thread = 1

var errRunning = errors.New("no Lua is stopped")

// client is one debugging session. Its breakpoints end with it.
type client struct {
	server *Server
	conn   net.Conn
	// gone is closed when the session ends.
	gone chan struct{}
	// turn is full while a call is stopped.
	turn    chan struct{}
	stopped atomic.Pointer[stop]
	// breakpoints is replaced, never changed.
	breakpoints atomic.Pointer[map[string]fileBreakpoints]
	// step is nil unless a step or a pause is under way.
	step atomic.Pointer[step]
	// lineShift is -1 for a client that counts lines from 0.
	lineShift, columnShift int

	sendMu sync.Mutex
	sent   int
}

func newClient(s *Server, conn net.Conn) *client {
	c := &client{server: s, conn: conn, gone: make(chan struct{}), turn: make(chan struct{}, 1)}
	c.breakpoints.Store(&map[string]fileBreakpoints{})
	return c
}

// request is any request, since go-dap refuses to decode one that it does not know.
type request struct {
	dap.Request
	Arguments json.RawMessage `json:"arguments"`
}

// serve ends at the first bytes that are no message, so a web page cannot talk to it.
func (c *client) serve() {
	defer func() {
		c.server.client.CompareAndSwap(c, nil)
		close(c.gone)
		_ = c.conn.Close()
	}()
	for in := bufio.NewReader(c.conn); ; {
		var r request
		text, err := dap.ReadBaseMessage(in)
		if err != nil || json.Unmarshal(text, &r) != nil {
			return
		}
		if c.server.client.Load() != c && !c.server.client.CompareAndSwap(nil, c) {
			c.respond(r, nil, errors.New("another debugger is attached"))
			return
		}
		if r.Command == "disconnect" {
			c.server.client.Store(nil)
			c.respond(r, nil, nil)
			return
		}
		c.handle(r)
	}
}

// answer decodes a request's arguments, and responds with what do makes of them.
func answer[Arguments, Body any](c *client, r request, do func(Arguments) (Body, error)) {
	var arguments Arguments
	if err := json.Unmarshal(r.Arguments, &arguments); err != nil && r.Arguments != nil {
		c.respond(r, nil, err)
		return
	}
	body, err := do(arguments)
	c.respond(r, body, err)
}

// inspect is answer for work that the stopped call does.
func inspect[Arguments, Body any](c *client, r request, do func(*stop, *lua.LState, Arguments) (Body, error)) {
	answer(c, r, func(arguments Arguments) (body Body, err error) {
		err = errRunning
		if s := c.stopped.Load(); s != nil {
			s.do(func(L *lua.LState) {
				err = errors.New("that ended the handler")
				body, err = do(s, L, arguments)
			})
		}
		return body, err
	})
}

func (c *client) handle(r request) {
	switch r.Command {
	case "initialize":
		answer(c, r, c.initialize)
		c.event("initialized", nil)
	case "attach", "launch", "configurationDone", "setExceptionBreakpoints":
		c.respond(r, nil, nil)
	case "setBreakpoints":
		answer(c, r, c.setBreakpoints)
	case "threads":
		c.respond(r, dap.ThreadsResponseBody{Threads: []dap.Thread{{Id: thread, Name: "Lua"}}}, nil)
	case "pause":
		c.respond(r, nil, nil)
		if c.stopped.Load() == nil {
			c.step.Store(&step{anywhere: true})
		}
	case "continue", "next", "stepIn", "stepOut":
		c.resume(r)
	case "stackTrace":
		inspect(c, r, (*stop).stackTrace)
	case "scopes":
		inspect(c, r, (*stop).scopes)
	case "variables":
		inspect(c, r, (*stop).variables)
	case "setVariable":
		inspect(c, r, (*stop).setVariable)
	case "evaluate":
		inspect(c, r, (*stop).evaluate)
	default:
		c.respond(r, nil, errors.New(r.Command+" is not supported"))
	}
}

// origins has the two arguments of initialize that are true when they are absent.
type origins struct {
	Lines   *bool `json:"linesStartAt1"`
	Columns *bool `json:"columnsStartAt1"`
}

func (c *client) initialize(from origins) (dap.Capabilities, error) {
	if from.Lines != nil && !*from.Lines {
		c.lineShift = -1
	}
	if from.Columns != nil && !*from.Columns {
		c.columnShift = -1
	}
	return dap.Capabilities{
		SupportsConfigurationDoneRequest: true, SupportsConditionalBreakpoints: true,
		SupportsSetVariable: true, SupportsEvaluateForHovers: true,
	}, nil
}

func (c *client) respond(r request, body any, err error) {
	reply := struct {
		dap.Response
		Body any `json:"body,omitempty"`
	}{dap.Response{RequestSeq: r.Seq, Command: r.Command, Success: err == nil}, body}
	if err != nil {
		reply.Message, reply.Body = err.Error(), dap.ErrorResponseBody{}
	}
	c.send("response", &reply.ProtocolMessage, &reply)
}

func (c *client) event(name string, body any) {
	event := struct {
		dap.Event
		Body any `json:"body,omitempty"`
	}{dap.Event{Event: name}, body}
	c.send("event", &event.ProtocolMessage, &event)
}

// send numbers a message through its head. It drops a client that does not read.
func (c *client) send(kind string, head *dap.ProtocolMessage, message dap.Message) {
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	c.sent++
	head.Seq, head.Type = c.sent, kind
	if c.conn.SetWriteDeadline(time.Now().Add(30*time.Second)) != nil || dap.WriteProtocolMessage(c.conn, message) != nil {
		_ = c.conn.Close()
	}
}
