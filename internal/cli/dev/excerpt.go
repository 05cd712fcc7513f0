package dev

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gateway/internal/sys/hostio"
	"gateway/internal/sys/textfile"
)

const (
	// excerptContext is how many lines are shown on each side of a mistake.
	excerptContext = 2
	maxLineLength  = 200
)

// excerpt is a line of source with those around it.
type excerpt struct {
	Path  string
	Line  int
	Lines []sourceLine
}

type sourceLine struct {
	Number int
	Text   string
}

// newExcerpt returns nil if there is no such line.
func newExcerpt(path string, text []byte, line int) *excerpt {
	lines := strings.Split(strings.TrimSuffix(textfile.Decode(text), "\n"), "\n")
	// An error at the end of a file is on the line after its last.
	if line == len(lines)+1 {
		line--
	}
	if line < 1 || line > len(lines) {
		return nil
	}
	e := &excerpt{Path: path, Line: line}
	for number := max(line-excerptContext, 1); number <= min(line+excerptContext, len(lines)); number++ {
		text := strings.ReplaceAll(strings.TrimRight(lines[number-1], "\r"), "\t", "    ")
		e.Lines = append(e.Lines, sourceLine{number, shorten(text, maxLineLength)})
	}
	return e
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

var (
	// confPlace ends the loader's messages, before any hint.
	confPlace = regexp.MustCompile(`^.* in (/.*?):(\d+)(?: \(.*\))?$`)
	// luaPlace is the ":12:" after a chunk's name.
	luaPlace = regexp.MustCompile(`:(\d+):`)
	// inlineName is a chunk's name such as "content_by_lua(nginx.conf:42)".
	inlineName = regexp.MustCompile(`_by_lua\((?:\.\.\.)?([^:]+):(\d+)\)$`)
)

// locateInConfig finds the line that the loader refused. It reads the file, since a
// configuration that cannot be parsed has no sources.
func locateInConfig(message string) *excerpt {
	match := confPlace.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	text, err := hostio.Direct{}.ReadFile(match[1])
	if err != nil {
		return nil
	}
	line, _ := strconv.Atoi(match[2]) // One out of range is no line.
	return newExcerpt(match[1], text, line)
}

// locate finds the first of the project's own lines that a Lua error or its
// traceback names. It shows only files of the project, whatever the text says.
func (s *sources) locate(failure string) *excerpt {
	if s == nil {
		return nil
	}
	paths := slices.Sorted(maps.Keys(s.files))
	for text := range strings.Lines(failure) {
		for _, at := range luaPlace.FindAllStringSubmatchIndex(text, 4) {
			line, _ := strconv.Atoi(text[at[2]:at[3]]) // One out of range is no line.
			if path, first := s.chunkAtEnd(text[:at[0]], paths); path != "" {
				return newExcerpt(path, s.files[path], first+line-1)
			}
		}
	}
	return nil
}

// chunkAtEnd returns the file of the chunk whose name ends text, and the line on which the chunk starts.
func (s *sources) chunkAtEnd(text string, paths []string) (path string, first int) {
	if match := inlineName.FindStringSubmatch(text); match != nil {
		for _, script := range s.inline {
			if strconv.Itoa(script.pos.Line) == match[2] && strings.HasSuffix(script.pos.File, match[1]) {
				return filepath.Clean(script.pos.File), script.first
			}
		}
		return "", 0
	}
	// The name starts the text or follows a blank, and may have blanks itself.
	for name := text; name != ""; {
		tail, isCut := strings.CutPrefix(name, "...")
		if absolute, err := filepath.Abs(name); err == nil && s.files[absolute] != nil {
			return absolute, 1
		}
		// Lua cuts a long path down to its end.
		tail = filepath.Clean(tail)
		if isCut {
			if i := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, tail) }); i >= 0 {
				return paths[i], 1
			}
		}
		name = name[min(strings.IndexAny(name+" ", " \t")+1, len(name)):]
	}
	return "", 0
}
