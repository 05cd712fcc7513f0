package netio

import (
	"os"
	"sync/atomic"
	"syscall"
)

// A Fence returns the address to use in place of one that is about to be dialled, or false to refuse it.
type Fence func(addr Addr, datagram bool) (Addr, bool)

var fence atomic.Pointer[Fence]

// Confine puts every later connection of the process behind f. Only `gateway test` does.
func Confine(f Fence) { fence.Store(&f) }

// Admit applies the fence, if there is one. StartDial calls it, and so must whatever
// else connects or sends to an address that a configuration or a script has chosen.
func Admit(addr Addr, datagram bool) (Addr, error) {
	f := fence.Load()
	if f == nil {
		return addr, nil
	}
	if to, ok := (*f)(addr, datagram); ok {
		return to, nil
	}
	return addr, dialError(addr, os.NewSyscallError("connect", syscall.ECONNREFUSED))
}
