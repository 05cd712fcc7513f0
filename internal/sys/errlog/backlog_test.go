package errlog

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAFullPipeHoldsUpNeitherOwnLinesNorClosing(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	file, filler := NewFile("pipe", writer), strings.Repeat("x\n", 1<<20)
	go func() { _, _ = file.Write([]byte(filler)) }()
	if _, err := reader.Read(make([]byte, 2)); err != nil { // so the write has begun
		t.Fatal(err)
	}
	log := New(Target{Sink: file, Level: Notice})
	log.Logf(Notice, "one")
	log.Logf(Notice, "two")
	file.Close()

	text, _ := io.ReadAll(reader)
	rest, whole := strings.CutPrefix(string(text), filler[2:])
	if !whole || !regexp.MustCompile(`^.* one\n.* two\n$`).MatchString(rest) {
		t.Errorf("%d bytes arrived, ending in %q", len(text), text[max(0, len(text)-200):])
	}
}
