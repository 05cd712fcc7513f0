package luahttp

import (
	"errors"
	"strings"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/sys/errlog"
)

// nginx's own return codes, which ngx.exit takes beside statuses.
const (
	CodeOK       = 0
	CodeError    = -1
	CodeAgain    = -2
	CodeDone     = -4
	CodeDeclined = -5
)

// ErrPendingSubrequests means that another light thread still awaits a subrequest.
var ErrPendingSubrequests = errors.New("attempt to abort with pending subrequests")

type verdictKind uint8

const (
	undecided verdictKind = iota
	exit
	exec
	jump
)

// verdict is how a script asked its handler to end.
type verdict struct {
	kind      verdictKind
	code      int
	uri, args string
}

// dropsConnection reports the codes that need no response, and so may come at any time.
func dropsConnection(code int) bool {
	return code == CodeError || code == 408 || code == httpcore.StatusClose || code == httpcore.StatusClientClosed
}

// Exit is ngx.exit. It returns only with an error, or in a header filter or
// balancer, which run on to their end.
func (x *Exchange) Exit(t *luart.Task, code int) error {
	if !dropsConnection(code) {
		if t.PendingSubrequests() {
			return ErrPendingSubrequests
		}
		if x.HeadersSent() && code >= 300 {
			if sent := x.Request.Out.Status; code != sent {
				x.logError("attempt to set status %d via ngx.exit after sending out the response status %d", code, sent)
			}
			code = 200
		}
	}
	x.verdict = verdict{kind: exit, code: code}
	if !t.Phase.In(HeaderFilter.Bit | Balancer.Bit) {
		t.Exit(code)
	}
	return nil
}

// TakeExit returns and forgets the code that a balancer gave to ngx.exit.
func (x *Exchange) TakeExit() (code int, exited bool) {
	code, exited = x.code, x.kind == exit
	x.verdict = verdict{}
	return code, exited
}

// Redirect is ngx.redirect, once its arguments are checked. It does not return.
func (x *Exchange) Redirect(t *luart.Task, target string, status int) {
	out := &x.Request.Out
	out.Status = status
	out.ExpectLocation(!strings.HasPrefix(target, "/"))
	out.Headers.Add("Location", target)
	x.verdict = verdict{kind: exit, code: status}
	t.Exit(status)
}

// Exec is ngx.exec, for a decoded URI or a name such as "@app". It does not return.
func (x *Exchange) Exec(t *luart.Task, uri, args string) {
	x.verdict = verdict{kind: exec, uri: uri, args: args}
	t.Exit(CodeDone)
}

// Jump ends a rewrite handler so that a location is sought for uri. It does not return.
func (x *Exchange) Jump(t *luart.Task, uri string) {
	x.Request.SetURI(uri, true)
	x.verdict = verdict{kind: jump}
	t.Exit(CodeOK)
}

func (x *Exchange) carryOut(phase *luart.Phase) httpcore.Result {
	r := x.Request
	switch {
	case x.kind == exit:
		return x.exitWith(phase, x.code)
	case x.kind == jump:
		return x.passOn(phase)
	case x.kind != exec:
		return httpcore.Status(500)
	case !strings.HasPrefix(x.uri, "@"):
		return r.Redirect(x.uri, x.args)
	}
	if x.args != "" {
		r.Logf(errlog.Warn, "query strings %s ignored when exec'ing named location %s", x.args, x.uri)
	}
	return r.RedirectNamed(x.uri)
}

func (x *Exchange) exitWith(phase *luart.Phase, code int) httpcore.Result {
	out := &x.Request.Out
	if out.Status == 0 && code >= 200 && !x.HeadersSent() {
		out.Status = code
	}
	switch {
	case code == CodeError:
		return httpcore.Abort
	case dropsConnection(code):
		return httpcore.Status(code)
	case x.HeadersSent() || x.buffering:
		return x.finish()
	case code == CodeOK:
		return x.passOn(phase)
	case code == CodeDeclined && phase != Content:
		return httpcore.Next
	case code < 200:
		return httpcore.Abort
	case code < 300 && code != 204:
		return x.finish()
	}
	return httpcore.Status(code)
}
