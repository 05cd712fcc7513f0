package dev

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxKeptMessages bounds what a loop that logs can cost. The oldest half is dropped.
const maxKeptMessages = 100_000

var startedLine = regexp.MustCompile(`\[notice\] \d+#\d+: gateway \S+ started\n$`)

// Log keeps an error log in memory.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Write takes one message.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == maxKeptMessages {
		l.lines = slices.Delete(l.lines, 0, maxKeptMessages/2)
	}
	l.lines = append(l.lines, strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// Lines returns the messages, oldest first.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func (l *Log) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = nil
}

// Printable makes one line safe for a terminal.
func Printable(line string) string { return printable(line) }
