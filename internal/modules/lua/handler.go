package lua

import (
	"strconv"
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
)

// handler is the code of one *_by_lua, *_by_lua_block or *_by_lua_file directive.
type handler struct {
	pos nginxconf.Pos
	// firstLine is where inline code starts.
	firstLine int
	// chunk is nil if the file's path has variables.
	chunk *luart.Chunk
	path  *config.Template
}

// handlerRows returns the three spellings of a directive such as "access_by_lua".
// A block may have only one of them.
func handlerRows(name string, in nginxconf.Context, field func(*config.Scope) **handler) []config.Directive {
	spellings := []string{name, name + "_block", name + "_file"}
	set := func(l *config.Loader, n *nginxconf.Node) (err error) {
		for _, other := range spellings {
			if other != n.Name && l.Seen(other) {
				return n.Fails("is duplicate")
			}
		}
		*field(l.Scope), err = newHandler(l, n, 0)
		return err
	}
	return []config.Directive{
		{Name: spellings[0], In: in, Args: nginxconf.Takes(1), Set: set},
		{Name: spellings[1], In: in, Block: true, Set: set},
		{Name: spellings[2], In: in, Args: nginxconf.Takes(1), Set: set},
	}
}

// newHandler reads a directive of any spelling. Unless it is a block, its code
// or path is argument arg.
func newHandler(l *config.Loader, n *nginxconf.Node, arg int) (*handler, error) {
	h := &handler{pos: n.Pos, firstLine: n.Pos.Line}
	if name, isBlock := strings.CutSuffix(n.Name, "_block"); isBlock {
		h.chunk = luart.InlineChunk(inlineName(l, name, n.Pos), n.Script).WrittenAt(n.Pos.File, h.firstLine)
	} else if text := n.Args[arg]; text == "" {
		return nil, n.Errorf("invalid location config: no runnable Lua code")
	} else if !strings.HasSuffix(name, "_file") {
		h.firstLine = n.Lines[arg+1]
		h.chunk = luart.InlineChunk(inlineName(l, name, n.Pos), text).WrittenAt(n.Pos.File, h.firstLine)
	} else if !strings.Contains(text, "$") || !takesVariables(name) {
		h.chunk = fileChunk(l, l.Config.Path(text))
	} else {
		var err error
		h.path, err = l.Template(text)
		if err != nil {
			return nil, err
		}
	}
	m := machineOf(l.Scope)
	m.handlers = append(m.handlers, h)
	return h, nil
}

// fileChunks has the script files of a configuration, so that all handlers of one file run the same version.
var fileChunks = config.NewState[map[scriptFile]*luart.Chunk]()

type scriptFile struct {
	machine *machine
	path    string
}

func fileChunk(l *config.Loader, path string) *luart.Chunk {
	known, file := fileChunks.Of(l.Config), scriptFile{machineOf(l.Scope), path}
	if *known == nil {
		*known = map[scriptFile]*luart.Chunk{}
	}
	if (*known)[file] == nil {
		(*known)[file] = luart.FileChunk(path)
	}
	return (*known)[file]
}

// takesVariables reports whether a directive runs for a request, which can fill in its path.
func takesVariables(directive string) bool {
	for _, prefix := range []string{"init_", "exit_", "ssl_", "balancer_"} {
		if strings.HasPrefix(directive, prefix) {
			return false
		}
	}
	return true
}

// inlineName is chunkName, except for the directives to which streams give no place.
func inlineName(l *config.Loader, directive string, pos nginxconf.Pos) string {
	if l.Scope.Protocol == nginxconf.Stream && !takesVariables(directive) {
		return "=" + directive
	}
	return chunkName(directive, pos, l.Config.ConfPrefix)
}

// chunkName is nginx's name for inline code, such as "=content_by_lua(nginx.conf:42)".
// It shortens the path so that Lua's messages show the whole name.
func chunkName(directive string, pos nginxconf.Pos, confPrefix string) string {
	const longest = 56
	if directive == "ssl_client_hello_by_lua" {
		return "=" + directive // nginx gives this one no place
	}
	file, line := strings.TrimPrefix(pos.File, confPrefix), strconv.Itoa(pos.Line)
	if room := longest - len(directive) - len(line); strings.HasSuffix(pos.File, "/nginx.conf") {
		file = "nginx.conf"
	} else if len(file) > room {
		file = "..." + file[len(file)-room+len("..."):]
	}
	return "=" + directive + "(" + file + ":" + line + ")"
}

// chunkFor returns the code to run for r, in the worker that workerFor(r) gives.
func (h *handler) chunkFor(r config.Session) *luart.Chunk {
	cfg, cached := r.Block().Config, vmKey.Of(r.Block()).codeCache
	switch {
	case h.chunk != nil && cached:
		return h.chunk
	case h.chunk != nil:
		return h.chunk.Fresh()
	case cached:
		return machineOf(r.Block()).runtime.File(cfg.Path(h.path.Eval(r)))
	}
	return luart.FileChunk(cfg.Path(h.path.Eval(r))).Fresh()
}
