package main

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go cannot fork, so the daemon is a second run of the program. This variable
// tells it so, and that its launcher waits on launcherFD.
const (
	daemonVariable = "GATEWAY_DAEMON"
	launcherFD     = 3
)

// startDaemon returns once the daemon serves, or has said why it cannot.
func startDaemon() int {
	program, err := os.Executable()
	if err != nil {
		return exitStatus(err)
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return exitStatus(err)
	}
	cmd := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), daemonVariable+"=1"),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return exitStatus(err)
	}
	_ = theirs.Close()
	if n, _ := ours.Read(make([]byte, 1)); n == 1 {
		return 0
	}
	_ = cmd.Wait() // It has printed its own error.
	return 1
}

// asDaemon returns nil unless this process is the daemon. Then it returns the
// function that lets the launcher and its terminal go.
func asDaemon() (started func()) {
	if os.Getenv(daemonVariable) == "" {
		return nil
	}
	_ = os.Unsetenv(daemonVariable)
	unix.CloseOnExec(launcherFD)
	launcher := os.NewFile(launcherFD, "launcher")
	return func() {
		leaveTerminal()
		_, _ = launcher.Write([]byte{0}) // It may have been interrupted.
		_ = launcher.Close()
	}
}

// leaveTerminal cannot mend a failure, and the gateway already serves.
func leaveTerminal() {
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		_ = unix.Dup2(int(null.Fd()), syscall.Stdout)
		_ = null.Close()
	}
}
