package ffi

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gateway/internal/luart"
	"gateway/internal/timer/clock"
)

func systemFunctions() map[string]cFunction {
	query := func(get func() int) cFunction {
		return cFunction{0, func(*vm, []word) word { return intResult(get()) }}
	}
	return map[string]cFunction{
		"time": {1, func(v *vm, a []word) word {
			now := uint64(clock.Now().Unix())
			if !a[0].isNull() {
				v.storeBits(a[0].pointer, 8, now)
			}
			return word{bits: now}
		}},
		"gettimeofday": {1, func(v *vm, a []word) word {
			now := clock.Now()
			return v.storeTime(a[0].pointer, now.Unix(), int64(now.Nanosecond()/1000))
		}},
		"clock_gettime": {2, func(v *vm, a []word) word {
			var now unix.Timespec
			if err := unix.ClockGettime(int32(a[0].bits), &now); err != nil {
				return v.outcome(err)
			}
			return v.storeTime(a[1].pointer, now.Sec, now.Nsec)
		}},
		"getpid":  {0, func(v *vm, _ []word) word { return intResult(luart.WorkerOf(v.L).Pid) }},
		"getppid": query(os.Getppid), "getpagesize": query(os.Getpagesize),
		"getuid": query(os.Getuid), "geteuid": query(os.Geteuid), "getgid": query(os.Getgid), "getegid": query(os.Getegid),
		"gethostname": {2, hostName},
		"getenv": {1, func(v *vm, a []word) word {
			name := v.text(a[0].pointer)
			for _, entry := range luart.TaskOf(v.L).Environ() {
				if value, ok := strings.CutPrefix(entry, name+"="); ok {
					return word{pointer: pointAt(value)}
				}
			}
			return word{}
		}},
		"access": {2, func(v *vm, a []word) word { return v.outcome(unix.Access(v.text(a[0].pointer), uint32(a[1].bits))) }},
		"getrandom": {2, func(v *vm, a []word) word {
			n, _ := rand.Read(v.writable(a[0].pointer, a[1].int())) // It never fails.
			return intResult(n)
		}},
	}
}

// outcome is a system call's result: 0, or -1 with errno.
func (v *vm) outcome(err error) word {
	if err == nil {
		return word{}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return v.failWith(errno)
}

// storeTime fills a struct timeval or timespec.
func (v *vm) storeTime(p pointer, seconds, fraction int64) word {
	if !p.isNull() {
		v.storeBits(p, 8, uint64(seconds))
		v.storeBits(p.plus(8), 8, uint64(fraction))
	}
	return word{}
}

func hostName(v *vm, a []word) word {
	name, err := os.Hostname()
	switch {
	case err != nil:
		return v.outcome(err)
	case uint64(len(name)) >= a[1].bits:
		return v.failWith(syscall.ENAMETOOLONG)
	}
	v.putText(a[0].pointer, name)
	return word{}
}
