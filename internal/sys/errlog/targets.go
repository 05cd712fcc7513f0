package errlog

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// WriteLog implements Sink: it passes a finished line to the targets that take its level.
func (l *Logger) WriteLog(level Level, line []byte) {
	if !l.Enabled(level) {
		return
	}
	for _, target := range l.targets {
		switch {
		case level > target.Level:
		case target.JSON:
			deliver(target.Sink, level, nil, jsonLine(level, nil, messageOf(line)))
		default:
			deliver(target.Sink, level, nil, line)
		}
	}
}

// UsesStandardError reports whether one of the targets is `stderr`.
func (l *Logger) UsesStandardError() bool {
	return l != nil && slices.ContainsFunc(l.targets, func(target Target) bool {
		file, ok := target.Sink.(*File)
		return ok && file.Path == ""
	})
}

// FirstFile returns the first target that is a file, or nil.
func (l *Logger) FirstFile() *File {
	if l == nil {
		return nil
	}
	for _, target := range l.targets {
		if file, ok := target.Sink.(*File); ok && file.Path != "" {
			return file
		}
	}
	return nil
}

// CopyTo makes the descriptor fd refer to the file as it is now.
func (f *File) CopyTo(fd int) error {
	out := f.use()
	defer out.users.Done()
	raw, err := out.file.SyscallConn()
	if err != nil {
		return err
	}
	var dupErr error
	err = raw.Control(func(own uintptr) {
		// Go opens a pipe non-blocking. Scripts and their children would lose what finds it full.
		dupErr = errors.Join(unix.SetNonblock(int(own), false), unix.Dup2(int(own), fd))
	})
	return errors.Join(err, dupErr)
}
