package debugger

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-dap"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/sys/hostio"
	"gateway/internal/sys/textfile"
)

// fileBreakpoints are those of one file.
type fileBreakpoints struct {
	// path is the client's own spelling.
	path string
	// conditions has an entry, usually empty, for each line with a breakpoint.
	conditions map[int]string
}

// script is a part of a file that is Lua.
type script struct {
	first, last int
	// statements are lines of the file, in order.
	statements []int
}

// scriptsIn reads a Lua file or a configuration file as it is now saved.
func scriptsIn(path string) ([]script, error) {
	data, err := hostio.Direct{}.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := textfile.Decode(data)
	whole := luart.FileChunk(path)
	if failure := whole.Compile(); failure == nil {
		_, lines := whole.Lines()
		return []script{{1, len(text), lines}}, nil
	} else if filepath.Ext(path) == ".lua" {
		return nil, failure
	}
	nodes, err := nginxconf.Parse(path, text)
	var scripts []script
	nginxconf.Walk(nodes, func(n *nginxconf.Node) {
		if strings.HasSuffix(n.Name, "_by_lua_block") {
			// A block that does not compile has no lines.
			_, lines := luart.InlineChunk("=block", n.Script).WrittenAt(path, n.Pos.Line).Lines()
			scripts = append(scripts, script{n.Pos.Line, n.Pos.Line + strings.Count(n.Script, "\n"), lines})
		}
	})
	return scripts, err
}

// statementAt returns the first line, from line on and in the same script, that can be stopped at.
func statementAt(scripts []script, line int) (int, error) {
	for _, s := range scripts {
		if i, _ := slices.BinarySearch(s.statements, line); s.first <= line && line <= s.last && i < len(s.statements) {
			return s.statements[i], nil
		}
	}
	return 0, errors.New("no Lua statement begins here")
}

func (c *client) setBreakpoints(args dap.SetBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	scripts, unreadable := scriptsIn(args.Source.Path)
	file, results := fileBreakpoints{args.Source.Path, map[int]string{}}, []dap.Breakpoint{}
	for _, asked := range args.Breakpoints {
		line, err := statementAt(scripts, asked.Line-c.lineShift)
		if unreadable != nil {
			err = unreadable
		}
		if err != nil {
			results = append(results, dap.Breakpoint{Line: asked.Line, Message: err.Error()})
			continue
		}
		file.conditions[line] = strings.TrimSpace(asked.Condition)
		results = append(results, dap.Breakpoint{Verified: true, Line: line + c.lineShift})
	}
	all := maps.Clone(*c.breakpoints.Load())
	all[resolve(args.Source.Path)] = file
	c.breakpoints.Store(&all)
	return dap.SetBreakpointsResponseBody{Breakpoints: results}, nil
}
