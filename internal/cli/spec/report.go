package spec

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/cli/dev"
	"gateway/internal/luart/lval"
)

// shownLogLines is how much of the error log follows a failure.
const shownLogLines = 15

type status string

const (
	passed  status = "ok"
	failed  status = "FAIL"
	pending status = "pending"
)

// result is a test, or code between tests that has failed.
type result struct {
	file, name string
	line       int
	isTest     bool
	status     status
	began      time.Time
	took       time.Duration
	failures   []failure
	log        []string
}

type failure struct {
	// line is in the spec file.
	line    int
	message string
	// frames are the calls in the project's code, if there is more than the spec's own line.
	frames []string
}

// newFailure finds the innermost line of the spec, in the message or else in the traceback.
func newFailure(r *result, chunkName, message, traceback string) failure {
	f := failure{line: r.line, message: strings.TrimRight(message, "\n")}
	for frame := range strings.SplitSeq(traceback, "\n\t") {
		if !strings.HasPrefix(frame, "stack traceback:") && !strings.HasPrefix(frame, "[") && !strings.HasPrefix(frame, "bundled/") && frame != "" {
			f.frames = append(f.frames, frame)
		}
	}
	place := regexp.MustCompile(`^` + regexp.QuoteMeta(lval.ChunkID(chunkName)) + `:(\d+): `)
	for i, text := range append([]string{message}, f.frames...) {
		if match := place.FindStringSubmatch(text); match != nil {
			f.line, _ = strconv.Atoi(match[1]) // One out of range is no line.
			f.message = strings.TrimPrefix(f.message, match[0])
			if i <= 1 && len(f.frames) == 1 {
				f.frames = nil
			}
			break
		}
	}
	return f
}

// report prints results as they come, and keeps them.
type report struct {
	out     io.Writer
	prefix  string
	began   time.Time
	results []*result
	counts  map[status]int
	// heading is printed before a file's first result.
	heading string
}

func newReport(out io.Writer, prefix string) *report {
	return &report{out: out, prefix: prefix, began: time.Now(), counts: map[status]int{}}
}

func (r *report) relative(path string) string { return strings.TrimPrefix(path, r.prefix) }

// printf keeps what scripts and their clients supply from moving the cursor.
func (r *report) printf(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = dev.Printable(line)
	}
	_, _ = io.WriteString(r.out, strings.Join(lines, "\n")) // There is nowhere else to say so.
}

func (r *report) beginFile(path string) { r.heading = r.relative(path) + "\n" }

func (r *report) add(test *result) {
	r.results = append(r.results, test)
	r.counts[test.status]++
	r.printf("%s  %-7s %s\n", r.heading, test.status, test.name)
	r.heading = ""
}

func (r *report) summarize() {
	for _, test := range r.results {
		if test.status == failed {
			r.printf("\nFAIL %s\n%s", test.name, r.describe(test))
		}
	}
	r.printf("\n%d passed, %d failed, %d pending, in %.2f s\n", r.counts[passed], r.counts[failed], r.counts[pending], time.Since(r.began).Seconds())
}

// describe starts each failure with its file and line, as editors and CI logs expect.
func (r *report) describe(test *result) string {
	var text strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			text.WriteString(strings.ReplaceAll(strings.Join(slices.Concat([]string{title}, lines), "\n"), "\n", "\n    ") + "\n")
		}
	}
	for _, f := range test.failures {
		fmt.Fprintf(&text, "%s:%d: %s\n", r.relative(test.file), f.line, strings.ReplaceAll(f.message, "\n", "\n    "))
		section("  stack traceback:", f.frames)
	}
	section("  error log:", test.log[max(len(test.log)-shownLogLines, 0):])
	return text.String()
}
