package lua

import (
	"runtime"
	"syscall"
)

// reserveThreadID returns the id of a thread that lives until released is closed.
// No process or other thread has that number meanwhile, which is what scripts
// need of ngx.worker.pid() when they seed random ids with it.
func reserveThreadID(released <-chan struct{}) int {
	id := make(chan int)
	go func() {
		// Never unlocked, so the thread ends with the goroutine and its id is not given out again.
		runtime.LockOSThread()
		id <- syscall.Gettid()
		<-released
	}()
	return <-id
}
