package hostio

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/child"
)

// HelperArgument is the one argument on which the program must call ServeHelper.
const HelperArgument = "root-helper"

// Helper is a Host that asks a second process, which stays root as nginx's master
// does, after this one has become an ordinary user. The two share a socket that
// has no name and is closed on exec, so scripts and their children cannot reach it.
type Helper struct {
	mu      sync.Mutex
	conn    *net.UnixConn
	out     *gob.Encoder
	in      *gob.Decoder
	process *child.Process
}

type operation uint8

const (
	opListen operation = iota
	opOpenLog
	opReadFile
	opGlob
	opMakeDir
	opWriteFile
	opRemove
)

type request struct {
	Op    operation
	Path  string
	Data  []byte
	Spec  ListenSpec
	Owner int
}

// reply follows one byte, which carries the descriptor if there is one.
type reply struct {
	Data          []byte
	Paths         []string
	Errno         syscall.Errno
	Call, Problem string
}

// StartHelper starts the helper with this process's present privileges.
func StartHelper() (*Helper, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "helper")
	defer func() { _ = theirs.Close() }()
	h := &Helper{}
	h.conn, err = unixConn(os.NewFile(uintptr(pair[0]), "helper"))
	if err != nil {
		return nil, err
	}
	h.out, h.in = gob.NewEncoder(h.conn), gob.NewDecoder(h.conn)
	cmd := exec.Command(program, HelperArgument)
	cmd.Stdin, cmd.Env = theirs, []string{"GOMAXPROCS=1"}
	h.process, err = child.Start(cmd)
	if err != nil {
		return nil, errors.Join(err, h.conn.Close())
	}
	return h, nil
}

func unixConn(file *os.File) (*net.UnixConn, error) {
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if c, ok := conn.(*net.UnixConn); ok {
		return c, nil
	}
	return nil, errors.Join(errors.New("only the gateway itself can start its root helper"), err)
}

// Close ends the helper.
func (h *Helper) Close() error {
	err := h.conn.Close()
	<-h.process.Done()
	return err
}

func (h *Helper) call(q request) (r reply, file *os.File, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	err = h.out.Encode(q)
	if err == nil {
		file, err = receive(h.conn, q.Path)
		// The reply is read in any case, to keep the next call in step.
		err = errors.Join(err, h.in.Decode(&r))
	}
	switch {
	case err != nil:
		err = fmt.Errorf("no answer from the root helper: %w", err)
	case r.Call != "":
		err = &Error{r.Call, r.Errno}
	case r.Errno != 0:
		err = r.Errno
	case r.Problem != "":
		err = errors.New(r.Problem)
	}
	return r, file, err
}

func receive(conn *net.UnixConn, name string) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, flags, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	if err != nil || n == 0 {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), name), nil
}

// Listen implements Host.
func (h *Helper) Listen(spec ListenSpec) (*os.File, error) {
	_, file, err := h.call(request{Op: opListen, Path: spec.String(), Spec: spec})
	return file, err
}

// OpenLog implements Host.
func (h *Helper) OpenLog(path string) (*os.File, error) {
	// The helper's streams are not ours.
	if stream := standardStream(path); stream != nil {
		return Duplicate(stream)
	}
	_, file, err := h.call(request{Op: opOpenLog, Path: path})
	return file, err
}

// ReadFile implements Host.
func (h *Helper) ReadFile(path string) ([]byte, error) {
	r, _, err := h.call(request{Op: opReadFile, Path: path})
	return r.Data, err
}

// Glob implements Host.
func (h *Helper) Glob(pattern string) ([]string, error) {
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, err
	}
	r, _, err := h.call(request{Op: opGlob, Path: pattern})
	return r.Paths, err
}

// MakeDir implements Host. The folder becomes this process's user's.
func (h *Helper) MakeDir(path string) error {
	_, _, err := h.call(request{Op: opMakeDir, Path: path, Owner: os.Geteuid()})
	return err
}

// WriteFile implements Host.
func (h *Helper) WriteFile(path string, data []byte) error {
	_, _, err := h.call(request{Op: opWriteFile, Path: path, Data: data})
	return err
}

// Remove implements Host.
func (h *Helper) Remove(path string) error {
	_, _, err := h.call(request{Op: opRemove, Path: path})
	return err
}

// ServeHelper answers the gateway on standard input until that closes.
func ServeHelper() error {
	// Signals sent to the whole group are for the gateway, which needs us while it stops.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	conn, err := unixConn(os.Stdin)
	if err != nil {
		return err
	}
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	for {
		var q request
		if err := in.Decode(&q); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r, file := perform(q)
		if err := errors.Join(send(conn, file), out.Encode(r)); err != nil {
			return err
		}
	}
}

func perform(q request) (r reply, file *os.File) {
	var host Direct
	var err error
	switch q.Op {
	case opListen:
		file, err = host.Listen(q.Spec)
	case opOpenLog:
		file, err = host.OpenLog(q.Path)
	case opReadFile:
		r.Data, err = host.ReadFile(q.Path)
	case opGlob:
		r.Paths, err = host.Glob(q.Path)
	case opMakeDir:
		err = host.MakeDir(q.Path)
		if err == nil {
			err = GiveDir(q.Path, q.Owner)
		}
	case opWriteFile:
		err = host.WriteFile(q.Path, q.Data)
	case opRemove:
		err = host.Remove(q.Path)
	}
	if err != nil && !errors.As(err, &r.Errno) {
		r.Problem = err.Error()
	}
	if failed, ok := errors.AsType[*Error](err); ok {
		r.Call = failed.Call
	}
	return r, file
}

// send writes the byte that starts a reply, with file if there is one, and closes file.
func send(conn *net.UnixConn, file *os.File) error {
	if file == nil {
		_, err := conn.Write([]byte{0})
		return err
	}
	defer func() { _ = file.Close() }()
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { _, _, sendErr = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(fd)), nil) })
	return errors.Join(err, sendErr)
}

// GiveDir makes uid the owner of a folder for temporary files, as nginx does. It
// leaves alone a folder that anyone may write in, such as /tmp, and follows no link.
func GiveDir(path string, uid int) error {
	info, err := os.Lstat(filepath.Clean(path))
	if err != nil || !info.IsDir() || info.Mode()&0o002 != 0 {
		return err
	}
	return os.Lchown(filepath.Clean(path), uid, -1)
}
