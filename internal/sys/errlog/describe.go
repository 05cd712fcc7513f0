package errlog

import "io/fs"

// Targets returns where the logger writes. The caller must not change them.
func (l *Logger) Targets() []Target {
	if l == nil {
		return nil
	}
	return l.targets
}

// Stat describes the file that is open now.
func (f *File) Stat() (fs.FileInfo, error) {
	out := f.use()
	defer out.users.Done()
	return out.file.Stat()
}
