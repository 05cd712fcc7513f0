package slice

import (
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/conditional"
	"gateway/internal/sys/errlog"
)

// joiner is the body filter that follows the first slice with the others that are wanted.
type joiner struct {
	size, total int64
	etag        string
	stream      *conditional.Stream
	// at is the place of the next byte to arrive, and sliceEnd that of the end of its slice.
	at, sliceEnd int64
	// sent is the place behind the last byte that has been passed on.
	sent int64
}

// FilterBody implements httpcore.BodyFilter.
func (j *joiner) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	if err := j.pass(next, p, flags&^httpcore.Last); err != nil || flags&httpcore.Last == 0 {
		return err
	}
	r := next.Request()
	if flags&httpcore.Hold != 0 {
		r.Logf(errlog.Error, "a script's response cannot be sliced")
		return httpcore.ErrAborted
	}
	for j.at == j.sliceEnd && j.sent < j.stream.End {
		if err := next.Write(nil, httpcore.Flush); err != nil {
			return err
		}
		if err := j.fetchNext(r, next); err != nil {
			return err
		}
	}
	if j.at != j.sliceEnd {
		r.Logf(errlog.Error, "unexpected length of slice response")
		return httpcore.ErrAborted
	}
	return next.Write(nil, flags)
}

// pass hands on bytes that carry on from those before. A first slice that starts too late is
// dropped, as when a filter has withdrawn the range that chose it.
func (j *joiner) pass(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	at := j.at
	j.at += int64(len(p))
	if j.at > j.sliceEnd || at > max(j.sent, j.stream.Start) {
		return nil
	}
	j.stream.At, j.sent = at, j.at
	return next.Write(p, flags)
}

func (j *joiner) fetchNext(r *httpcore.Request, next httpcore.Writer) error {
	p := &part{start: max(j.sent, j.stream.Start) / j.size * j.size, size: j.size, of: j}
	j.at, j.sliceEnd = p.start, p.start+min(j.size, j.total-p.start)
	var failure error
	sub, err := r.Clone(func(data []byte, flags httpcore.WriteFlags) error {
		if p.arrived && failure == nil {
			failure = j.pass(next, data, flags&^httpcore.Last)
		}
		return failure
	})
	if err != nil {
		return err
	}
	parts.Set(sub, p)
	whole := sub.Serve()
	switch {
	case failure != nil:
		return failure
	case whole && !p.arrived:
		r.Logf(errlog.Error, "missing slice response")
	case whole:
		return nil
	}
	return httpcore.ErrAborted
}
