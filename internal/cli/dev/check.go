package dev

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"gateway/internal/luart"
	"gateway/internal/sys/errlog"
)

// requireCall is `require "name"` in any spelling, and pcall(require, "name").
var requireCall = regexp.MustCompile(`\brequire\s*[(,]?\s*["']([\w./-]+)["']`)

// findUsed lists the files that the configuration's Lua names, directly or through others.
func (s *sources) findUsed() {
	byModule := map[string][]string{}
	for _, path := range s.scripts {
		for _, ending := range []string{".lua", "/init.lua"} {
			for name, more := strings.CutSuffix(path, ending); more; _, name, more = strings.Cut(name, "/") {
				byModule[name] = append(byModule[name], path)
			}
		}
	}
	s.used = map[string]bool{}
	queue := slices.Clone(s.handlers)
	follow := func(code []byte) {
		for _, match := range requireCall.FindAllSubmatch(code, -1) {
			queue = append(queue, byModule[strings.ReplaceAll(string(match[1]), ".", "/")]...)
		}
	}
	for _, script := range s.inline {
		follow([]byte(script.code))
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if path := queue[0]; !s.used[path] {
			s.used[path] = true
			follow(s.files[path])
		}
	}
}

// checkSaved compiles what was saved, or has come into use, since good was read. A
// broken file that nothing names holds no reload back. A require with a computed name
// may still reach it, so it is reported, and keeps its last good text.
func (s *Session) checkSaved(read, good *sources) error {
	var used []string
	for _, path := range read.scripts {
		switch saved := read.wasSaved(path, good, s.began); {
		case read.used[path] && (saved || !good.used[path]):
			used = append(used, path)
		case saved:
			if err := read.files.Compile(path); err != nil {
				s.terminal.log(errlog.Warn, err.Message+" (nothing requires this file by name, so the reload goes on)", read.locate(err.Message))
				if before, known := good.files[path]; known {
					read.files[path] = before
				}
			}
		}
	}
	known := map[string]bool{}
	for _, script := range good.inline {
		known[script.code] = true
	}
	inline := slices.DeleteFunc(slices.Clone(read.inline), func(script inlineScript) bool { return known[script.code] })
	return errors.Join(read.compile(used, inline)...)
}

func (s *sources) wasSaved(path string, good *sources, began time.Time) bool {
	if before, known := good.files[path]; known {
		return !bytes.Equal(before, s.files[path])
	}
	info, err := os.Stat(path)
	return err != nil || !info.ModTime().Before(began)
}

func (s *sources) checkHandlers() []error { return s.compile(s.handlers, s.inline) }

// compile returns each syntax error once, with its file's own line number.
func (s *sources) compile(paths []string, inline []inlineScript) (failures []error) {
	found := map[string]error{}
	note := func(err *luart.Error) {
		if err != nil {
			found[err.Message] = errors.New(err.Message)
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		note(s.files.Compile(path))
	}
	for _, script := range inline {
		note(luart.InlineChunk("@"+script.pos.File, strings.Repeat("\n", max(script.first-1, 0))+script.code).Compile())
	}
	for _, message := range slices.Sorted(maps.Keys(found)) {
		failures = append(failures, found[message])
	}
	return failures
}
