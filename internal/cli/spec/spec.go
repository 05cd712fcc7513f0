// Package spec is `gateway test`. It finds specs, runs each file in a VM of its own beside a
// gateway on a dev.Rig, and reports. What specs call is written in Lua, in lua/spec.
package spec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gateway/internal/cli/dev"
	"gateway/internal/config"
	"gateway/internal/modules/lua"
	"gateway/internal/sys/gcpace"
)

// Options says what to run.
type Options struct {
	Dev dev.Options
	// Paths are spec files and folders of them. The default is spec/ under the prefix.
	Paths []string
	// Filters choose tests by name, and Exclusions leave some out.
	Filters, Exclusions []string
	// Helpers are Lua files that run before each spec file.
	Helpers []string
	// Timeout limits each test.
	Timeout time.Duration
	// JUnit and Coverage are the files to write, or "".
	JUnit, Coverage string
	Watch           bool
	Out             io.Writer
}

// ErrFailed means that a test failed, as the report has said.
var ErrFailed = errors.New("a test failed")

// Run runs the specs. With Watch it does so after each save, until ctx ends.
func Run(ctx context.Context, opts Options) error {
	gcpace.Fit(0, 0)
	for {
		rig, err := dev.NewRig(opts.Dev, opts.Timeout, opts.Watch)
		if err != nil {
			return err
		}
		err = (&suite{Options: opts, ctx: ctx, rig: rig, report: newReport(opts.Out, opts.Dev.Prefix)}).run()
		again := opts.Watch && awaitSave(ctx, rig, opts.Out, err)
		rig.Close()
		if !again {
			return err
		}
	}
}

func awaitSave(ctx context.Context, rig *dev.Rig, out io.Writer, last error) bool {
	if last != nil && !errors.Is(last, ErrFailed) {
		_, _ = fmt.Fprintln(out, last) // There is nowhere else to say so.
	}
	_, _ = fmt.Fprint(out, "\nSave a file to run the tests again. Ctrl-C stops.\n\n")
	select {
	case <-rig.Saved():
		return true
	case <-ctx.Done():
		return false
	}
}

// suite is one run of all the specs.
type suite struct {
	Options
	ctx      context.Context
	rig      *dev.Rig
	report   *report
	coverage *coverage // nil unless it was asked for
	// exposed are the files so far that call expose at their top.
	exposed []string
}

func (s *suite) run() error {
	// This also finds what to watch, so it comes before anything that a save could mend.
	_, stop, err := s.rig.StartShell()
	if err != nil {
		return err
	}
	stop()
	files, err := s.find()
	if err != nil {
		return err
	}
	if s.Coverage != "" {
		s.coverage = newCoverage(s.measures)
		s.coverage.addFiles(s.rig.Scripts())
		s.rig.Inspect(func(cfg *config.Config) { s.coverage.addChunks(lua.Chunks(cfg)) })
	}
	for _, path := range files {
		if err := s.runFile(path); err != nil {
			return err
		}
	}
	s.report.summarize()
	if err := s.writeFiles(); err != nil {
		return err
	}
	switch counts := s.report.counts; {
	case counts[failed] > 0:
		return ErrFailed
	case counts[passed]+counts[pending] > 0:
		return nil
	case len(s.Filters)+len(s.Exclusions) > 0:
		return errors.New("the filters leave no test")
	}
	return errors.New("the spec files have no tests")
}

func (s *suite) writeFiles() (err error) {
	if s.JUnit != "" {
		err = writeFile(s.JUnit, s.report.junit())
	}
	if s.coverage != nil {
		text, hit, total := s.coverage.lcov(s.report.relative)
		s.report.printf("coverage: %d of %d lines, in %s\n", hit, total, s.Coverage)
		err = errors.Join(err, writeFile(s.Coverage, text))
	}
	return err
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

func isSpec(path string) bool { return strings.HasSuffix(path, "_spec.lua") }

// measures reports whether coverage counts a file's lines.
func (s *suite) measures(path string) bool {
	return s.rig.Owns(path) && !isSpec(path) && !strings.HasPrefix(path, s.Dev.Prefix+"spec/")
}

// find returns absolute paths, in order. A file that is named is a spec whatever it is called.
func (s *suite) find() (files []string, err error) {
	roots := s.Paths
	if len(roots) == 0 {
		roots = []string{s.Dev.Prefix + "spec"}
	}
	for _, root := range roots {
		root, err = filepath.Abs(root)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, fmt.Errorf("no specs were found: %w", err)
		} else if !info.IsDir() {
			files = append(files, root)
			continue
		}
		// The slash follows a link to the folder.
		err = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
			switch hidden := err == nil && path != root+"/" && strings.HasPrefix(entry.Name(), "."); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && !entry.IsDir() && isSpec(path):
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no specs were found: nothing in %s is named *_spec.lua", strings.Join(roots, " or "))
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}
