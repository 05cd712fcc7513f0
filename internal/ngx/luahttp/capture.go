package luahttp

import (
	"errors"
	"strconv"
	"sync"
	"syscall"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/ascii"
)

// The texts of these errors are what scripts see. Their causes are logged.
var (
	ErrCaptureCycle  = errors.New("failed to issue subrequest: -1")
	ErrCaptureAdjust = errors.New("failed to adjust the subrequest: -1")
	ErrCaptureFixed  = errors.New("failed to adjust the subrequest: 500")
)

// CaptureSpec describes a subrequest of ngx.location.capture.
type CaptureSpec struct {
	Path, Args, Method string
	// Body, if nil, is the parent's for POST and PUT or with ForwardBody, and otherwise none.
	Body        *httpcore.Body
	ForwardBody bool
	Variables   httpcore.Variables
	// Assign gives variables their values.
	Assign httphead.Fields
	// Headers are set over those copied from the parent.
	Headers httphead.Fields
}

// Capture is a subrequest whose response is kept for the script.
type Capture struct {
	Request *httpcore.Request
	Body    []byte
	// Whole is set if the body's end was seen, which a HEAD's never is.
	Whole bool
	// TooLarge is set if there was no memory for the body.
	TooLarge bool
}

// Status is the response's status, or 500 if the subrequest failed before it had one.
func (c *Capture) Status() int {
	if status := c.Request.Out.Status; status != 0 {
		return status
	}
	return 500
}

func (c *Capture) collect(p []byte, flags httpcore.WriteFlags) error {
	if size := len(c.Body) + len(p); c.TooLarge || size > cap(c.Body) && !lval.HasRoom(size) {
		c.Body, c.TooLarge = nil, true
		return syscall.ENOMEM
	}
	c.Body = append(c.Body, p...)
	c.Whole = c.Whole || flags&httpcore.Last != 0 && !c.Request.HeaderOnly()
	return nil
}

// NewCapture prepares a subrequest for RunCaptures.
func (x *Exchange) NewCapture(spec *CaptureSpec) (*Capture, error) {
	r, c := x.Request, new(Capture)
	if !r.MayNest() {
		x.logError(`lua subrequests cycle while processing "%s"`, spec.Path)
		return nil, ErrCaptureCycle
	}
	sub, err := r.Subrequest(spec.Path, spec.Args, spec.Variables, c.collect)
	if err != nil {
		return nil, ErrCaptureCycle
	}
	c.Request, sub.Captured, sub.Method = sub, true, spec.Method
	sub.DefaultType = setDefaultType
	dropped := spec.Body == nil && !spec.ForwardBody && spec.Method != "POST" && spec.Method != "PUT" && r.ContentLength > 0
	switch {
	case spec.Body != nil:
		sub.SetBody(spec.Body)
	case r.ChunksWithheld() && !dropped:
		sub.SetBody(httpcore.NewBody(nil))
	case dropped || sub.Body == nil && r.Chunked:
		sub.Body, sub.ContentLength = nil, -1
	}
	if spec.Body == nil {
		sub.ClaimSkippedBody()
	}
	// A body that is forwarded unread keeps its length, so that no upstream takes it for an empty one.
	if spec.Body != nil || dropped || r.Chunked || r.ChunksWithheld() {
		sub.Headers.Del("Content-Length")
		if sub.Body != nil {
			length := httphead.Field{Name: "Content-Length", Value: strconv.FormatInt(sub.Body.Size, 10)}
			sub.Headers = append(httphead.Fields{length}, sub.Headers...)
		}
	}
	for _, field := range spec.Headers {
		if err := sub.SetRequestHeader(field.Name, field.Value, true); err != nil {
			return nil, err
		}
	}
	if x.BodyRead() && !dropped {
		bodyStates.Set(sub, new(bodyState))
	}
	return c, x.assign(sub, spec.Assign)
}

func (x *Exchange) assign(sub *httpcore.Request, values httphead.Fields) error {
	for _, field := range values {
		name := ascii.Lower(field.Name)
		v, known := sub.Scope.Var(name)
		switch {
		case !known || v.InFamily():
			x.logError(`variable "%s" cannot be assigned a value (maybe you forgot to define it first?) `, name)
			return ErrCaptureAdjust
		case !v.Changeable():
			x.logError(`variable "%s" not changeable`, name)
			return ErrCaptureFixed
		}
		v.Set(sub, field.Value)
	}
	return nil
}

// headStart bounds how long a subrequest runs alone before the next is begun.
const headStart = 2 * time.Millisecond

type captureGroup []*Capture

// Interrupt implements luart.Interrupter.
func (g captureGroup) Interrupt() {
	for _, c := range g {
		c.Request.Interrupt()
	}
}

// RunCaptures runs subrequests side by side, and returns when all have ended.
// As in nginx they begin in order, each once the one before it waits or ends.
func RunCaptures(t *luart.Task, captures []*Capture) {
	caller := t.Ref()
	serve := func(c *Capture) {
		c.Request.Serve()
		if c.Request.ClosesMain() {
			c.Request.Main.Interrupt()
			caller.Abort()
		}
	}
	t.Wait(luart.Wait{On: captureGroup(captures), Op: "subrequest", Subrequest: true}, func() {
		if parent := captures[0].Request.Parent; parent.Replaced() && !parent.HeaderSent() {
			parent.RefusePage()
			caller.Abort()
			parent.Main.Interrupt()
			return
		}
		var running sync.WaitGroup
		defer running.Wait()
		last := len(captures) - 1
		for _, c := range captures[:last] {
			paused := httpcore.NewSignal()
			c.Request.FirstWait = paused
			running.Go(func() {
				defer paused.Interrupt()
				serve(c)
			})
			select {
			case <-paused:
			case <-time.After(headStart):
			}
		}
		serve(captures[last])
	})
}
