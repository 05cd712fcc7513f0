package wholelines

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestPiecesEndWithALine(t *testing.T) {
	line, long := strings.Repeat("a", 999)+"\n", strings.Repeat("b", 5000)
	for _, c := range []struct {
		text string
		want int
	}{
		{"a\nb", 3}, {strings.Repeat(line, 9), 4000}, {line + long + "\n", 1000}, {long + "\n" + line, 5001}, {long, 5000},
	} {
		if got := len(firstPiece([]byte(c.text))); got != c.want {
			t.Errorf("%d bytes begin with a piece of %d, want %d", len(c.text), got, c.want)
		}
	}
}

func TestLongLinesStayWholeThroughSeveralDescriptors(t *testing.T) {
	reader, first, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	fd, err := syscall.Dup(int(first.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	const size, count = 100_000, 20
	var writing sync.WaitGroup
	for letter, file := range map[string]*os.File{"a": first, "b": os.NewFile(uintptr(fd), "")} {
		writing.Go(func() {
			defer func() { _ = file.Close() }()
			for range count {
				_, _ = New(file).Write([]byte(strings.Repeat(letter, size) + "\n"))
			}
		})
	}
	text, _ := io.ReadAll(reader)
	writing.Wait()
	for line := range strings.Lines(string(text)) {
		if strings.Count(line, line[:1]) != size {
			t.Fatal("a line is torn")
		}
	}
	if len(text) != 2*count*(size+1) || len(locks) != 0 {
		t.Errorf("%d bytes arrived, and %d locks are left", len(text), len(locks))
	}
}
