package redisclient

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/redis/go-redis/v9"

	"gateway/internal/net/netio"
)

// The failures of an open connection, in a cosocket's words. go-redis takes
// neither for a reason to try again.
var (
	ErrClosed  = errors.New("closed")
	ErrTimeout = errors.New("timeout")
)

// connectError is a failure to reach a server, so the command was not sent. It
// does not unwrap: a Sentinel's reply inside it must not pass for the master's.
type connectError struct{ reason error }

func (e *connectError) Error() string { return e.reason.Error() }

// plain gives an error in a cosocket's words.
func plain(err error) error {
	if failure, ok := errors.AsType[*connectError](err); ok {
		return failure.reason
	}
	switch errno := netio.Errno(err); {
	case errno == syscall.ETIMEDOUT, errors.Is(err, ErrTimeout),
		errors.Is(err, context.DeadlineExceeded), errors.Is(err, redis.ErrPoolTimeout):
		return ErrTimeout
	case errors.Is(err, ErrClosed), errors.Is(err, redis.ErrClosed):
		return ErrClosed
	case errno != 0:
		return errno
	}
	return err
}

// masterError explains why there is no connection to a master. err is the
// failure to connect to it, or else joins what each Sentinel gave.
func masterError(master string, err error) error {
	if errors.Is(err, redis.Nil) {
		return &connectError{fmt.Errorf("no Sentinel knows the master %q", master)}
	}
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return &connectError{fmt.Errorf("a Sentinel refused: %s", refusal.Error())}
	}
	return &connectError{plain(err)}
}
