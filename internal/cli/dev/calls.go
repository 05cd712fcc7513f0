package dev

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"time"
)

func (t *trace) Redis(sent []byte, start time.Time, failure string) {
	commands := describeCommands(sent)
	if len(commands) == 0 {
		return
	}
	name := strings.Join(commands[:min(len(commands), maxCommands)], "; ")
	if len(commands) > maxCommands {
		name += "; " + plural(len(commands)-maxCommands, "other")
	}
	// Redis quotes the arguments of a command that it does not know.
	failure, _, _ = strings.Cut(failure, ", with args")
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.HasPrefix(name, "connect ") {
		t.redisCalls++
	}
	t.add(step{kind: "redis", name: name, start: start, failure: failure})
}

// keyless are the commands whose first argument is a secret or a value.
var keyless = []string{"AUTH", "HELLO", "ECHO", "PING", "EVAL", "EVAL_RO"}

// describeCommands gives each command's name and key, and never a value.
func describeCommands(sent []byte) (commands []string) {
	for in := bufio.NewReader(bytes.NewReader(sent)); ; {
		if first, _ := in.Peek(1); string(first) != "*" {
			return commands
		}
		words, err := readCommand(in)
		if err != nil || len(words) == 0 {
			return commands
		}
		text := strings.ToUpper(words[0])
		if text == "CONNECT" {
			text = "connect"
		}
		if len(words) > 1 && !slices.Contains(keyless, text) {
			text += " " + words[1]
		}
		commands = append(commands, printable(shorten(text, maxText)))
	}
}
