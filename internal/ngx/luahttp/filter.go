package luahttp

import (
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// FilterHeader runs a header filter's script.
func (x *Exchange) FilterHeader(call *luart.Call) httpcore.Result {
	before := x.verdict
	end := x.Run(call)
	switch {
	case end.Outcome != luart.Returned:
		return httpcore.Abort
	// The filter also sees the page that it asked for, and may well ask again.
	case x.code == before.code || x.code == CodeOK:
		return httpcore.Next
	case x.code < CodeOK:
		return httpcore.Abort
	}
	return httpcore.Status(x.code)
}

// Chunk is a piece of the response's body, as ngx.arg shows it to a body filter.
type Chunk struct {
	// Data may be replaced, but not changed in place.
	Data []byte
	Last bool
	// finished is set once the filter has passed the end on. What follows is dropped.
	finished bool
}

// FilterBody runs a body filter's script on one write, and passes on what it leaves.
func (x *Exchange) FilterBody(call *luart.Call, next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	if x.Chunk.finished {
		return nil
	}
	if len(p) == 0 && flags&(httpcore.Last|httpcore.Flush) == 0 {
		return next.Write(p, flags)
	}
	x.Chunk = Chunk{Data: p, Last: flags&httpcore.Last != 0}
	end := x.Run(call)
	chunk := x.Chunk
	x.Chunk = Chunk{finished: chunk.Last}
	if code, _ := lval.ToNumber(end.Value); end.Outcome != luart.Returned || code == CodeError || code >= 300 {
		if r := x.Request; r.IsSubrequest() {
			r.Main.Interrupt() // As in nginx, the error is the connection's.
		}
		return httpcore.ErrAborted
	}
	// A script may withhold the end of a subrequest, which then counts as
	// truncated. A client would be left waiting for ever.
	if chunk.Last {
		flags |= httpcore.Last
	} else if x.Request.IsSubrequest() {
		flags &^= httpcore.Last
	}
	return next.Write(chunk.Data, flags)
}
