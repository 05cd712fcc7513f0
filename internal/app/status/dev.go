package status

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// Dev is what `gateway dev` adds to the page.
type Dev interface {
	Report() *DevReport
	// Rehearse carries out the action at /dev/NAME, and says what happened.
	Rehearse(name string) (string, error)
}

// ErrNoSuchAction is Rehearse's error for an unknown name.
var ErrNoSuchAction = errors.New("no such action")

// DevReport is the "dev" member of /status.json.
type DevReport struct {
	URLs  []string    `json:"urls"`
	Redis RedisReport `json:"redis"`
	// DNSFailing is set while every lookup is answered with SERVFAIL.
	DNSFailing bool `json:"dns_failing"`
	// Events and Requests are newest first.
	Events   []Event         `json:"events"`
	Requests []TracedRequest `json:"requests"`
}

// RedisReport says where scripts find Redis now.
type RedisReport struct {
	Names   []string   `json:"names"`
	Address netip.Addr `json:"address"`
	Frozen  bool       `json:"frozen"`
	// Embedded is false for the user's own server, which is never emptied.
	Embedded bool `json:"embedded"`
}

// Event is one rehearsed action.
type Event struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// TracedRequest is a finished request. Target has its query's values masked.
type TracedRequest struct {
	ID       uint64    `json:"id"`
	Start    time.Time `json:"start"`
	Method   string    `json:"method"`
	Host     string    `json:"host"`
	Target   string    `json:"target"`
	Status   int       `json:"status"`
	Duration float64   `json:"seconds"`
	// Error is the uncaught Lua error, or says that the response was cut short. The status may have been sent before it.
	Error string    `json:"error,omitempty"`
	Steps []Step    `json:"steps"`
	Log   []LogLine `json:"log"`
}

// LogLine is a message that was logged about a request.
type LogLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
}

// Step is a phase of a request, or a call that a script made.
type Step struct {
	// Kind is "lua", "content", "redis" or "http". A module that answers in any phase is "content".
	Kind     string  `json:"kind"`
	Name     string  `json:"name"`
	Offset   float64 `json:"offset_seconds"`
	Duration float64 `json:"seconds"`
	Failure  string  `json:"failure,omitempty"`
	// Note says what came of it short of a failure, and Status is the HTTP status that it gave or got.
	Note   string `json:"note,omitempty"`
	Status int    `json:"status,omitempty"`
}

const actionPrefix = "/dev/"

// foreignHost reports a name that someone else's DNS could point here, which
// would let their page read this one and press its buttons.
func foreignHost(ctx *fasthttp.RequestCtx) bool {
	host := string(ctx.Host())
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		return !strings.EqualFold(host, "localhost")
	}
	return !ip.IsLoopback() && !ctx.LocalIP().Equal(ip.AsSlice())
}

// foreignOrigin reports a request made by another site's page. Programs such as
// curl send neither header.
func foreignOrigin(ctx *fasthttp.RequestCtx) bool {
	origin, site := string(ctx.Request.Header.Peek("Origin")), string(ctx.Request.Header.Peek("Sec-Fetch-Site"))
	return origin != "" && origin != "http://"+string(ctx.Host()) || site != "" && site != "same-origin"
}

func (m *Monitor) rehearse(ctx *fasthttp.RequestCtx, action string) (status int, text string) {
	if !ctx.IsPost() {
		ctx.Response.Header.Set("Allow", "POST")
		return fasthttp.StatusMethodNotAllowed, "an action needs a POST"
	}
	if foreignOrigin(ctx) {
		return fasthttp.StatusForbidden, "an action must come from the status page itself"
	}
	text, err := m.Dev.Rehearse(action)
	switch {
	case errors.Is(err, ErrNoSuchAction):
		return fasthttp.StatusNotFound, err.Error()
	case err != nil:
		return fasthttp.StatusConflict, err.Error()
	}
	return fasthttp.StatusOK, text
}
