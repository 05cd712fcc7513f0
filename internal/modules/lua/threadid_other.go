//go:build !linux

package lua

import (
	"os"
	"sync/atomic"
)

var threadIDs atomic.Int64

// reserveThreadID returns a number for ngx.worker.pid() that differs between
// workers and reloads, and is above every real process id.
func reserveThreadID(<-chan struct{}) int {
	const maxPid = 100_000
	return int(threadIDs.Add(1))*maxPid + os.Getpid()
}
