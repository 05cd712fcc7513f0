package supervisor

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// ChildArgument is the one argument on which the program must call Connect and serve.
const ChildArgument = "serving-child"

// The descriptors that a child is born with. None has a name or passes to its children.
const (
	requestsFD = 3 + iota
	// codeFD is for opKeep alone, which a worker waits for, and which therefore must
	// not queue behind a slow reload.
	codeFD
	ordersFD
	spoolFD
)

// Order is what a supervisor tells its child. Orders are not signals, so that a
// signal to the whole group does not count twice.
type Order byte

// The orders. Pause and Resume are for a live upgrade.
const (
	Reload Order = iota
	Reopen
	Quit
	Stop
	Pause
	Resume
)

// Command is what the command line and the first reading of the configuration gave.
type Command struct{ Prefix, ConfFile, Globals, ErrorLog, Zone string }

// Greeting is what a child is told at birth.
type Greeting struct {
	Command
	// Restarts counts the children that died before this one.
	Restarts uint64
	// First is set if no child has served yet, so that somebody may be watching the console.
	First bool
	// Daemon is set if the terminal is to be let go.
	Daemon bool
}

// Settings is what a supervisor must know of a loaded configuration.
type Settings struct {
	PidFile string
	// Sockets has every listener, Status among them.
	Sockets []hostio.ListenSpec
	Status  *hostio.ListenSpec
	Workers int
	// Dicts has the size of each shared dictionary.
	Dicts     map[string]int64
	ErrorLogs []LogTarget
	// Addresses are the answers for the names that were looked up during the load.
	Addresses     map[string][]netip.Addr
	ShutdownDelay time.Duration
}

// LogTarget is one error_log of the main context. With neither Path nor Syslog it is stderr.
type LogTarget struct {
	Path, Syslog string
	Level        errlog.Level
	JSON         bool
}

// Load is how a child is to load a configuration.
type Load struct {
	ID int
	// Again is set if this is the configuration that a dead child served.
	Again bool
	// AsUser is set if its init_by_lua first ran after root was given up, and so must again.
	AsUser bool
	// Code is the Lua that was in force, by absolute path.
	Code map[string][]byte
	// RootCode is the part of it that root read. If Sealed, init_by_lua may load nothing else.
	RootCode map[string][]byte
	Sealed   bool
	// Addresses are to be used in place of looking these names up.
	Addresses map[string][]netip.Addr
}

type operation uint8

const (
	opGreet operation = iota
	opBegin
	opReadFile
	opGlob
	opOpenLog
	opMakeDir
	opDescribe
	opDict
	opListen
	opConfine
	opCommit
	opAbort
	opReady
	opDraining
	opRetire
	opKeep
)

type request struct {
	Op   operation
	Path string
	Data []byte
	Spec hostio.ListenSpec
	// Number is a user for opConfine, a socket's place for opListen, and else a load's ID.
	Number   int
	Settings *Settings
}

// reply follows one byte, which carries the descriptor if there is one.
type reply struct {
	Data     []byte
	Paths    []string
	Greeting *Greeting
	Load     *Load
	// More says that an address has another socket, and Carried that a dictionary is older than its configuration.
	More, Carried bool

	Errno         syscall.Errno
	Call, Problem string

	file *os.File
}

// errNotNamed refuses what root has not seen in a configuration.
var errNotNamed = errors.New("not named in the configuration that the supervisor read")

func failed(err error) (r reply) {
	if err != nil && !errors.As(err, &r.Errno) {
		r.Problem = err.Error()
	} else if call, ok := errors.AsType[*hostio.Error](err); ok {
		r.Call = call.Call
	}
	return r
}

func (r *reply) err() error {
	switch {
	case r.Call != "":
		return &hostio.Error{Call: r.Call, Err: r.Errno}
	case r.Errno != 0:
		return r.Errno
	case r.Problem != "":
		return errors.New(r.Problem)
	}
	return nil
}

// channel is one end of a socket pair that carries one request at a time.
type channel struct {
	mu   sync.Mutex
	conn *net.UnixConn
	out  *gob.Encoder
	in   *gob.Decoder
}

// openChannel takes over file.
func openChannel(file *os.File) (*channel, error) {
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	c, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, cmp.Or[error](err, syscall.ENOTSOCK)
	}
	return &channel{conn: c, out: gob.NewEncoder(c), in: gob.NewDecoder(c)}, nil
}

func newChannel() (ours *channel, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours, err = openChannel(os.NewFile(uintptr(pair[0]), "channel"))
	return ours, os.NewFile(uintptr(pair[1]), "channel"), err
}

func (c *channel) call(q request) (r reply, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.out.Encode(q)
	if err == nil {
		r.file, err = c.receiveFile(q.Path)
		// The reply is read in any case, to keep the next call in step.
		err = errors.Join(err, c.in.Decode(&r))
	}
	if err != nil {
		return r, fmt.Errorf("no answer from the supervisor: %w", err)
	}
	return r, r.err()
}

func (c *channel) receiveFile(name string) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, flags, _, err := c.conn.ReadMsgUnix(make([]byte, 1), control)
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

// serve answers requests until the other end closes, or sends something else.
func (c *channel) serve(answer func(request) reply) {
	defer func() { _ = c.conn.Close() }()
	for {
		var q request
		if c.in.Decode(&q) != nil {
			return
		}
		r := answer(q)
		if errors.Join(c.sendFile(r.file), c.out.Encode(r)) != nil {
			return
		}
	}
}

// sendFile writes the byte that starts a reply, with file if there is one, and closes file.
func (c *channel) sendFile(file *os.File) error {
	if file == nil {
		_, err := c.conn.Write([]byte{0})
		return err
	}
	defer func() { _ = file.Close() }()
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { _, _, sendErr = c.conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(fd)), nil) })
	return errors.Join(err, sendErr)
}
