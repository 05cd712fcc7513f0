package peers

import (
	"errors"
	"io"
	"os"
	"strings"

	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
)

// Fatal is an error that ends a session with no further try, through no fault of a peer.
type Fatal struct {
	// Status is 502 if a name could not be resolved, and otherwise 500.
	Status int
	Level  errlog.Level
	Text   string
}

func (e Fatal) Error() string { return e.Text }

// errNoPeer means that no peer of the group can be used.
var errNoPeer = errors.New("no live upstreams")

// connectError is a connection that could not be made, with the log line for it.
type connectError struct {
	error
	level errlog.Level
	text  string
}

func (e connectError) Error() string { return e.text }
func (e connectError) Unwrap() error { return e.error }

// Diagnose words the error of a try as nginx's log does. After a timeout or a reset, it has
// a name that variables gave looked up afresh.
func (t *Tries) Diagnose(err error, sending bool) (Result, errlog.Level, string) {
	t.dialled.Report(err)
	_, badCertificate := errors.AsType[backend.CertificateError](err)
	connecting, whileConnecting := errors.AsType[connectError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return TimedOut, errlog.Error, "upstream timed out " + errlog.Errno(netio.Errno(err))
	case errors.Is(err, errNoPeer):
		return NoPeer, errlog.Error, err.Error()
	case whileConnecting:
		return Failed, connecting.level, connecting.text
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Failed, errlog.Error, "upstream prematurely closed connection"
	case badCertificate || netio.Errno(err) == 0:
		return Failed, errlog.Error, OneLine(err.Error())
	case sending:
		return Failed, errlog.Error, "writev() failed " + errlog.Errno(err)
	}
	return Failed, errlog.Error, "recv() failed " + errlog.Errno(err)
}

// ProbeError words the failure of a health check's call, such as "recv()".
func ProbeError(call string, err error) error {
	if netio.Errno(err) != 0 {
		err = netio.Errno(err)
	}
	return errors.New(call + " failed " + errlog.Errno(err))
}

var lineBreaks = strings.NewReplacer("\n\t", " ", "\r", "%0D", "\n", "%0A", "\x00", "%00")

// OneLine makes text fit for a log.
func OneLine(text string) string { return lineBreaks.Replace(text) }
