package spool

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRecoverGivesEachLineOnce(t *testing.T) {
	t.Parallel()
	const batch = "one\ntwo\n"
	for arrived := -1; arrived <= len(batch)+1; arrived++ {
		file, _ := os.Create(filepath.Join(t.TempDir(), "area"))
		log, _ := os.Create(filepath.Join(t.TempDir(), "log"))
		_, _ = log.WriteString("one\n")
		area := NewArea(file)
		_, _ = area.New("/idle")
		s, err := area.New("/log")
		if err != nil {
			t.Fatal(err)
		}
		s.Add([]byte(batch))
		s.Turn()
		s.Add([]byte("three\n"))
		s.Add(make([]byte, halfSize))
		if arrived >= 0 {
			s.Writing(log)
			_, _ = log.WriteString(batch[:min(arrived, len(batch))])
		}
		if arrived > len(batch) {
			s.Written()
		}
		Recover(file, func(path string, r Remainder) {
			_, _ = log.Write(r.MissingFrom(log))
			if path != "/log" {
				t.Errorf("lines for %q", path)
			}
		})
		if got, _ := os.ReadFile(log.Name()); string(got) != "one\n"+batch+"three\n" {
			t.Errorf("killed after %d bytes: %q", arrived, got)
		}
		_, _ = file.Close(), log.Close()
	}
}
