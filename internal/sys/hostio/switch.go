package hostio

import (
	"os"
	"sync"
)

// Switch is a Host that can move to the root helper while configurations hold it.
type Switch struct {
	mu     sync.Mutex
	host   Host
	helper *Helper
	dirs   map[string]bool // made before the move
}

// NewSwitch returns a Switch that starts with host.
func NewSwitch(host Host) *Switch { return &Switch{host: host, dirs: map[string]bool{}} }

// UseHelper starts the helper, and gives the folders made so far to uid. Call it
// just before the process becomes that user.
func (s *Switch) UseHelper(uid int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dir := range s.dirs {
		if err := GiveDir(dir, uid); err != nil {
			return &Error{`chown("` + dir + `")`, err}
		}
	}
	if s.helper != nil {
		return nil
	}
	helper, err := StartHelper()
	if err != nil {
		return &Error{"starting the root helper", err}
	}
	s.host, s.helper = helper, helper
	return nil
}

// Close ends the helper, if there is one.
func (s *Switch) Close() error {
	if helper, ok := s.now().(*Helper); ok {
		return helper.Close()
	}
	return nil
}

func (s *Switch) now() Host {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.host
}

// Listen implements Host.
func (s *Switch) Listen(spec ListenSpec) (*os.File, error) { return s.now().Listen(spec) }

// OpenLog implements Host.
func (s *Switch) OpenLog(path string) (*os.File, error) { return s.now().OpenLog(path) }

// ReadFile implements Host.
func (s *Switch) ReadFile(path string) ([]byte, error) { return s.now().ReadFile(path) }

// Glob implements Host.
func (s *Switch) Glob(pattern string) ([]string, error) { return s.now().Glob(pattern) }

// WriteFile implements Host.
func (s *Switch) WriteFile(path string, data []byte) error { return s.now().WriteFile(path, data) }

// Remove implements Host.
func (s *Switch) Remove(path string) error { return s.now().Remove(path) }

// MakeDir implements Host.
func (s *Switch) MakeDir(path string) error {
	if err := s.now().MakeDir(path); err != nil {
		return &Error{`mkdir() "` + path + `"`, err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirs[path] = true
	return nil
}
