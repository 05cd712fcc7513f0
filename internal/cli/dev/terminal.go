package dev

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/version"
)

// style is the parameters of an ANSI escape.
type style string

const (
	plain   style = ""
	bold    style = "1"
	dim     style = "2"
	red     style = "1;31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	cyan    style = "36"
)

// indent is as wide as the time that starts a line.
const indent = "         "

// terminal prints for a person. All text passes through paint, so nothing that a
// client or a script supplies can move the cursor.
type terminal struct {
	out    *os.File
	colour bool
	prefix string

	mu   sync.Mutex
	said map[string]bool // the adjustments
	last string          // the last log message
}

func newTerminal(out *os.File, prefix string) *terminal {
	info, err := out.Stat()
	colour := err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &terminal{out: out, colour: colour, prefix: prefix, said: map[string]bool{}}
}

func (t *terminal) paint(s style, text string) string {
	text = printable(text)
	if !t.colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// printable writes control characters and stray bytes as \xNN.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && r != '\t' {
			for _, c := range []byte(text[:size]) {
				fmt.Fprintf(&out, `\x%02X`, c)
			}
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// relative drops the prefix from the paths in text.
func (t *terminal) relative(text string) string {
	if t.prefix == "/" {
		return text
	}
	return strings.ReplaceAll(text, t.prefix, "")
}

// print writes whole lines at once, so that those of two requests do not mix.
func (t *terminal) print(lines ...string) {
	_, _ = t.out.WriteString(strings.Join(lines, "\n") + "\n") // There is nowhere else to say so.
}

func (t *terminal) title(what string) {
	t.print(t.paint(bold, "gateway dev")+" "+t.paint(dim, version.String())+"  "+t.paint(plain, what), "")
}

func (t *terminal) fact(label, text string) {
	t.print(t.paint(green, fmt.Sprintf("%8s", label)) + " " + t.paint(plain, text))
}

func (t *terminal) hint(text string) { t.print("", t.paint(dim, text), "") }

// adjusted reports a difference from production, once.
func (t *terminal) adjusted(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.said[text] {
		t.said[text] = true
		t.print(t.paint(yellow, "adjusted") + " " + t.paint(plain, t.relative(text)))
	}
}

func (t *terminal) stamp(s style, label string) string {
	return t.paint(dim, time.Now().Format(time.TimeOnly)) + " " + t.paint(s, label) + " "
}

func (t *terminal) event(label, text string) {
	t.print(t.stamp(magenta, label) + t.paint(plain, t.relative(text)))
}

func (t *terminal) request(code int, line string, took time.Duration, notes []string) {
	s := green
	switch code / 100 {
	case 3:
		s = cyan
	case 4:
		s = yellow
	case 5:
		s = red
	}
	t.print(t.stamp(s, strconv.Itoa(code)) + t.paint(plain, line) + "  " + t.paint(dim, strings.Join(append([]string{brief(took)}, notes...), "  ")))
}

func brief(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// requestContext is the end of a log line, which the request's own line repeats.
var requestContext = regexp.MustCompile(`, client: [^,\n]*, server: [^,\n]*(?:, request: "(.*?)(?: HTTP/[\d.]+)?")?(?:, \w+: ".*")?$`)

// log prints a message of the error log, with the source that it is about, if that is known.
func (t *terminal) log(level errlog.Level, message string, source *excerpt) {
	t.mu.Lock()
	t.last = message
	t.mu.Unlock()
	var context string
	if at := requestContext.FindStringSubmatchIndex(message); at != nil {
		if at[2] >= 0 {
			context = "  " + message[at[2]:at[3]]
		}
		message = message[:at[0]]
	}
	if before, phase, ok := strings.Cut(message, ", context: "); ok && !strings.Contains(phase, "\n") {
		message, context = before, "  "+phase
	}
	s, label := dim, level.String()
	if level <= errlog.Error {
		s, label = red, "error"
	} else if level == errlog.Warn {
		s = yellow
	}
	message, traceback := splitTraceback(t.relative(message))
	var lines []string
	for text := range strings.SplitSeq(message, "\n") {
		if lines == nil {
			lines = append(lines, t.stamp(s, label)+t.paint(plain, text)+t.paint(dim, context))
		} else {
			lines = append(lines, indent+t.paint(plain, strings.ReplaceAll(text, "\t", "  ")))
		}
	}
	lines = append(lines, t.excerptLines(source)...)
	for _, frame := range traceback {
		lines = append(lines, indent+t.paint(dim, frame))
	}
	t.print(lines...)
}

// splitTraceback leaves out what nginx adds to every uncaught error.
func splitTraceback(failure string) (message string, traceback []string) {
	const heading = "stack traceback:"
	message, frames, found := strings.Cut(strings.TrimPrefix(failure, "lua entry thread aborted: runtime error: "), "\n"+heading)
	if !found {
		return message, nil
	}
	if !strings.Contains(frames, "\ncoroutine 1:") {
		frames = strings.TrimPrefix(frames, "\ncoroutine 0:")
	}
	return message, strings.Split(heading+strings.ReplaceAll(frames, "\t", "  "), "\n")
}

func (t *terminal) excerptLines(e *excerpt) []string {
	if e == nil {
		return nil
	}
	lines := []string{indent + t.paint(cyan, t.relative(e.Path)+":"+strconv.Itoa(e.Line))}
	for _, line := range e.Lines {
		mark, marking, text := " ", dim, dim
		if line.Number == e.Line {
			mark, marking, text = ">", red, bold
		}
		lines = append(lines, indent+t.paint(marking, fmt.Sprintf("%s %4d |", mark, line.Number))+" "+t.paint(text, line.Text))
	}
	return lines
}
