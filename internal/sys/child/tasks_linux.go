package child

import (
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// TaskRoom returns how many more threads and processes the limits allow just now.
func TaskRoom() int {
	root := os.DirFS("/")
	return min(cgroupRoom(root), userRoom(root))
}

func readNumber(root fs.FS, name string) (int, bool) {
	text, _ := fs.ReadFile(root, name) // Without it there is no limit.
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return n, err == nil
}

func cgroupRoom(root fs.FS) int {
	room := math.MaxInt
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || !path.IsAbs(fields[2]) || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		for group, done := path.Clean(fields[2]), false; !done; group, done = path.Dir(group), group == "/" {
			folder := path.Join("sys/fs/cgroup", fields[1], group)
			if limit, ok := readNumber(root, folder+"/pids.max"); ok {
				used, _ := readNumber(root, folder+"/pids.current")
				room = min(room, limit-used)
			}
		}
	}
	return room
}

// userRoom counts for root too, whom the limit binds once it has become another user.
func userRoom(root fs.FS) int {
	const worthCounting = 8192
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > worthCounting {
		return math.MaxInt
	}
	folders := []string{"proc/self"}
	if os.Getuid() != 0 {
		folders, _ = fs.Glob(root, "proc/[0-9]*")
	}
	room, owner := int(limit.Cur), "\nUid:\t"+strconv.Itoa(os.Getuid())+"\t"
	for _, folder := range folders {
		status, _ := fs.ReadFile(root, folder+"/status") // It may have ended.
		if _, rest, ok := strings.Cut(string(status), "\nThreads:\t"); ok && strings.Contains(string(status), owner) {
			digits, _, _ := strings.Cut(rest, "\n")
			threads, _ := strconv.Atoi(digits)
			room -= threads
		}
	}
	return room
}

// awaitExit returns when pid has ended, or at once on a kernel without pidfds. Unlike
// a wait, it takes no thread, and so no second task for each program.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // Otherwise the poller refuses it, and Read returns.
	file := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = file.Close() }()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n != 0 || err != nil
		})
	}
}

// StartUnmasked is Start with no signal blocked. nginx blocks those that it handles,
// and a program that it started would pass that on.
func StartUnmasked(cmd *exec.Cmd) (*Process, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var none, usual unix.Sigset_t
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &none, &usual); err != nil {
		return nil, err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &usual, nil) }()
	return Start(cmd)
}

// ReserveThreadID returns the id of a thread that lives until released is closed.
// No process or other thread has that number meanwhile.
func ReserveThreadID(released <-chan struct{}) int {
	id := make(chan int)
	go func() {
		// Never unlocked, so the thread ends with the goroutine and its id is not given out again.
		runtime.LockOSThread()
		id <- syscall.Gettid()
		<-released
	}()
	hasSpareThreads.Store(false)
	return <-id
}
