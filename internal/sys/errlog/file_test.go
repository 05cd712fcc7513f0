package errlog

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestLostLinesAreReportedOnceTheLogWorksAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	working, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	broken, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file := NewFile(path, broken)
	log := New(Target{Sink: file, Level: Error})
	log.Logf(Error, "one")
	log.Logf(Error, "two")
	file.Replace(working)
	log.Logf(Error, "three")
	log.Logf(Error, "four")
	text, _ := os.ReadFile(path)
	want := `^.*three\n.*\[alert\].* 2 lines were lost: write\(\) to ".*log" failed \(9: Bad file descriptor\)\n.*four\n$`
	if !regexp.MustCompile(want).Match(text) {
		t.Errorf("got:\n%s", text)
	}
}
