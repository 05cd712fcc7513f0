package dev

import (
	"bufio"
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/app/status"
)

func (t *trace) Redis(sent []byte, start time.Time, failure string, replies []string) {
	commands := describeCommands(sent)
	if len(commands) == 0 {
		return
	}
	name := strings.Join(commands[:min(len(commands), maxCommands)], "; ")
	if len(commands) > maxCommands {
		name += "; " + plural(len(commands)-maxCommands, "other")
	}
	var empty []string
	for i, reply := range replies[:min(len(replies), len(commands))] {
		if reply == "nil" {
			empty = append(empty, commands[i])
		} else if reply != "" && failure == "" {
			failure = commands[i] + ": " + reply
		}
	}
	var note string
	if len(empty) > 0 && len(commands) == 1 {
		note = "answered nil"
	} else if len(empty) > 0 {
		note = shorten("answered nil to "+strings.Join(empty, "; "), maxMessage)
	}
	// Redis quotes the arguments of a command that it does not know.
	failure, _, _ = strings.Cut(failure, ", with args")
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.HasPrefix(name, "connect ") {
		t.redisCalls++
	}
	t.add(step{kind: "redis", name: name, start: start, failure: failure, note: note})
}

func (t *trace) HTTP(method, url string, start time.Time, code int, failure string) {
	s := step{kind: "http", name: printable(shorten(method, maxText) + " " + status.Mask(maskTarget(url))), start: start, status: code, failure: failure}
	if code != 0 {
		s.note = "answered " + strconv.Itoa(code)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(s)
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
