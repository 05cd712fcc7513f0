package ngxapi

import (
	"runtime"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/gcpace"
)

// manySockets is how many open sockets make a request or timer suspect of
// dropping them without a close.
const manySockets = 16

// A socketOwner ties an open socket to its request or timer, at whose end it is closed.
type socketOwner struct {
	env *Env
	// ofSubrequest outlasts an owner that ends with the socket open. nginx keeps
	// such a socket until the main request ends, and refuses it to others.
	ofSubrequest bool
	collected    bool
	counted      gcpace.Descriptors
}

// claim has socket closed when the caller's request or timer ends. Holder is
// the userdata through which scripts reach it.
func (o *socketOwner) claim(c socketCaller, socket luart.Cleanup, holder *lua.LUserData) {
	env := c.env()
	if o.env == env {
		return
	}
	o.disown(socket)
	o.env, o.ofSubrequest = env, env.Session != nil && env.Session.IsSubrequest()
	env.OnEnd(c.task, socket)
	// nginx closes a socket that becomes garbage, and a timer that loops for ever
	// may rely on that. Most calls hold few, and are spared the cost.
	if len(env.cleanups) > manySockets && !o.collected {
		o.collected = true
		worker := c.task.Worker()
		runtime.AddCleanup(holder, func(socket luart.Cleanup) { go worker.Locked(socket.TaskEnded) }, socket)
	}
	if o.collected {
		o.counted = gcpace.Opened(1)
	}
	env.collecting = env.collecting || o.collected
}

// disown is for a socket that its owner has closed.
func (o *socketOwner) disown(socket luart.Cleanup) {
	o.ofSubrequest = false
	o.outlive(socket)
}

// outlive is for a socket that is closed because its owner has ended.
func (o *socketOwner) outlive(socket luart.Cleanup) {
	o.counted.Closed()
	if o.env != nil {
		o.env.Forget(socket)
		o.env = nil
	}
}

// foreign reports whether the socket belongs to another request or timer.
func (o *socketOwner) foreign(c socketCaller) bool {
	if o.env == nil {
		return o.ofSubrequest
	}
	env := c.env()
	return o.env != env && (env.Session == nil || !env.Session.Continues(o.env.Session))
}

func (o *socketOwner) checkOwner(L *lua.LState, c socketCaller) {
	if o.foreign(c) {
		lval.Error(L, "bad request")
	}
}
