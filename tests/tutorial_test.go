package tests

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// TestTutorial runs each sh block of the tutorial, on ports of its own. The lines of
// a text block must be in the output of the command before it, and those of a
// console block in the output of `gateway dev`.
func TestTutorial(t *testing.T) {
	t.Parallel()
	harness.Need(t, "curl")
	tutorial, err := os.ReadFile(harness.Root(t) + "/docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	g := harness.New(t)
	ports := strings.NewReplacer(":8080", ":{{port}}", ":8070", ":{{port_status}}", ":8079", ":{{port_redis}}")
	folder, bin := g.Prefix, harness.TempDir(t)
	if err := os.Symlink(harness.Binary(t), bin+"/gateway"); err != nil {
		t.Fatal(err)
	}
	var failure error
	run := func(commands string) string {
		cmd := exec.Command("sh", "-ec", `trap 'printf "\n%s" "$PWD"' EXIT; `+commands)
		cmd.Dir = folder
		cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "no_proxy=127.0.0.1")
		out, err := cmd.CombinedOutput()
		failure = err
		folder = string(out[strings.LastIndexByte(string(out), '\n')+1:])
		return string(out)
	}
	var commands, output string
	checked := 0
	for _, block := range codeBlock.FindAllStringSubmatch(string(tutorial), -1) {
		switch kind, text := block[1], g.Expand(ports.Replace(block[2])); {
		case kind != "text" && failure != nil:
			t.Fatalf("%s: %v\n%s", commands, failure, output)
		case text == "gateway dev\n":
			cmd := devCommand(t, g, "--port", "8080={{port}}")
			cmd.Dir = folder
			launchDev(t, g, cmd)
		case kind == "sh":
			commands, output = text, run(text)
		default:
			for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
				checked++
				if kind == "console" {
					g.WaitOutput(regexp.QuoteMeta(line))
					continue
				}
				// A reader is slower than a reload, and a test is not.
				harness.Eventually(t, line+" from "+commands, func() bool {
					if !strings.Contains(output, line) {
						output = run(commands)
					}
					return strings.Contains(output, line)
				})
			}
			if strings.Contains(text, " 1 failed") && failure != nil {
				failure = nil // That exit status is the lesson.
			}
		}
	}
	if checked < 10 || failure != nil {
		t.Errorf("%d lines of output were checked, and the last command gave %v", checked, failure)
	}
}
