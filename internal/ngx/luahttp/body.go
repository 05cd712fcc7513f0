package luahttp

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

// The texts of these errors are what scripts see.
var (
	ErrBodyUnread    = errors.New("request body not read yet")
	ErrNoBodyBuilder = errors.New("request_body not initialized")
	ErrBodyFile      = errors.New("fail to write file")
)

// bodyState is what scripts have done with a request's body. It outlives
// internal redirects, as the body does.
type bodyState struct {
	// disposable is the body's file, if it is to go when the body does.
	disposable *os.File
}

var bodyStates = httpcore.NewLastingLocal[bodyState]()

// BodyRead reports whether the body has been read, even if there proved to be none.
func (x *Exchange) BodyRead() bool { return x.Request.BodyRead() || bodyStates.Get(x.Request) != nil }

// ReadBody is ngx.req.read_body. If the body is bad it ends the handler with
// nginx's status for that, and does not return.
func (x *Exchange) ReadBody(t *luart.Task) {
	err := x.readBody(func(reader *httpcore.BodyReader, p []byte) (n int, err error) {
		t.Wait(luart.Wait{On: reader, Op: "request body", Long: true}, func() { n, err = reader.Read(p) })
		return n, err
	})
	if err == nil {
		return
	}
	x.verdict = verdict{kind: exit, code: CodeError}
	if status := httpcore.Outcome(err); status > 0 && !x.HeadersSent() {
		x.code = int(status)
	}
	x.buffering = false
	t.Exit(x.code)
}

func (x *Exchange) readBody(read func(*httpcore.BodyReader, []byte) (int, error)) error {
	r := x.Request
	if x.BodyRead() || r.Captured {
		return nil
	}
	if err := r.ReadBodyWith(read); err != nil {
		return err
	}
	x.bodyState()
	if r.Body != nil {
		x.dispose(r.Body.File)
	}
	return nil
}

// MarkBodyRead records that a script takes the body from the client's socket,
// after which it may build another.
func (x *Exchange) MarkBodyRead() { x.bodyState() }

func (x *Exchange) bodyState() *bodyState {
	state := bodyStates.Get(x.Request)
	if state == nil {
		state = new(bodyState)
		bodyStates.Set(x.Request, state)
	}
	return state
}

// dispose has file removed when the body is replaced or the request ends.
func (x *Exchange) dispose(file *os.File) {
	if file != nil {
		state := x.bodyState()
		state.disposable = file
		x.Request.OnEnd(state)
	}
}

// Clean implements httpcore.Cleaner.
func (s *bodyState) Clean(*httpcore.Request) {
	if s.disposable != nil {
		_ = os.Remove(s.disposable.Name()) // a script may have moved it
		s.disposable = nil
	}
}

func (x *Exchange) replaceBody(body *httpcore.Body) error {
	if !x.BodyRead() {
		return ErrBodyUnread
	}
	x.bodyState().Clean(x.Request)
	x.builder = nil
	x.Request.SetBody(body)
	return nil
}

func (x *Exchange) announceLength() {
	r := x.Request
	r.Headers.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
}

// SetBodyData is ngx.req.set_body_data.
func (x *Exchange) SetBodyData(data string) error {
	if err := x.replaceBody(httpcore.NewBody([]byte(data))); err != nil {
		return err
	}
	x.announceLength()
	return nil
}

// SetBodyFile is ngx.req.set_body_file. With clean, the file is removed in the end.
func (x *Exchange) SetBodyFile(path string, clean bool) error {
	if !x.BodyRead() {
		return ErrBodyUnread
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf(`open() "%s" failed`, path)
	}
	x.Request.OnEnd(httpcore.CleanerFunc(func(*httpcore.Request) { _ = file.Close() })) // it was only read
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return fmt.Errorf(`fstat() "%s" failed`, path)
	}
	if state := x.bodyState(); state.disposable != nil && state.disposable.Name() == path {
		state.disposable, clean = nil, true
	}
	if err := x.replaceBody(&httpcore.Body{File: file, Size: info.Size()}); err != nil {
		return err
	}
	if clean {
		x.dispose(file)
	}
	x.announceLength()
	return nil
}

// bodyBuilder makes a body piece by piece, in a file once it outgrows room.
type bodyBuilder struct {
	body *httpcore.Body
	room int
}

// InitBody is ngx.req.init_body. With no room at all the body goes straight to a file.
func (x *Exchange) InitBody(room int) error {
	body := new(httpcore.Body)
	if err := x.replaceBody(body); err != nil {
		return err
	}
	x.builder = &bodyBuilder{body, room}
	return nil
}

// AppendBody is ngx.req.append_body.
func (x *Exchange) AppendBody(data string) error {
	if x.builder == nil {
		return ErrNoBodyBuilder
	}
	body := x.builder.body
	body.Data = append(body.Data, data...)
	body.Size += int64(len(data))
	x.Request.ContentLength = body.Size
	if len(body.Data) > x.builder.room {
		return x.spill(body)
	}
	return nil
}

// FinishBody is ngx.req.finish_body.
func (x *Exchange) FinishBody() error {
	if x.builder == nil {
		return ErrNoBodyBuilder
	}
	if body := x.builder.body; body.File != nil {
		if err := x.spill(body); err != nil {
			return err
		}
	}
	x.announceLength()
	return nil
}

func (x *Exchange) spill(body *httpcore.Body) error {
	fresh := body.File == nil
	if x.Request.SpillBody(body, body.Data) != nil {
		return ErrBodyFile
	}
	body.Data = body.Data[:0]
	if fresh {
		x.dispose(body.File)
	}
	return nil
}
