package devredis

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2/server"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/cjson"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

// scriptLimit ends a script that would keep every client waiting for good.
var scriptLimit = 10 * time.Second

var scriptPhase = &luart.Phase{Name: "redis", Context: "a Redis script", Bit: 1}

var (
	// kept are the names of our Lua that Redis's has too.
	kept = strings.Fields(`_VERSION assert bit collectgarbage coroutine error gcinfo getmetatable ipairs load loadstring
		math next pairs pcall rawequal rawget rawset select setmetatable string table tonumber tostring type unpack xpcall`)
	notInScripts = strings.Fields(`AUTH BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN CLIENT DISCARD EVAL EVALSHA EVALSHA_RO
		EVAL_RO EXEC HELLO MULTI PSUBSCRIBE PUNSUBSCRIBE QUIT RESET ROLE SCRIPT SUBSCRIBE UNSUBSCRIBE UNWATCH WATCH`)
	// harmless commands write nothing, though the store does not mark them so.
	harmless = strings.Fields("ECHO INFO PING SELECT TIME")
)

// script is one run. It has a VM of its own, so nothing outlasts it.
type script struct {
	*extension
	client     *server.Peer
	sha, code  string
	keys, args []string
	readOnly   bool
	// resp3 is set by redis.setresp.
	resp3 bool
	// raised is the last error of redis.call, which has its own code.
	raised string
}

// run returns the reply.
func (s *script) run() (reply string) {
	silent := errlog.New()
	runtime := luart.New(luart.Options{Log: silent, Standalone: true, Limits: luart.Limits{BusyLimit: scriptLimit}})
	worker := runtime.NewWorker(0, 0)
	defer worker.Close()
	defer runtime.Watch()()
	call := func(fn *lua.LFunction, args ...lua.LValue) luart.Result {
		return worker.Run(&luart.Call{Phase: scriptPhase, Log: silent, Quiet: true, Fn: fn, Args: args})
	}
	// The script is a call of its own, or an error in `return f()` would have no line.
	result := call(&lua.LFunction{IsG: true, GFunction: s.load})
	if result.Err == nil {
		result = call(result.Value.(*lua.LFunction))
	}
	if result.Err == nil {
		result = call(&lua.LFunction{IsG: true, GFunction: func(L *lua.LState) int {
			reply = capture(s.client, s.client.Resp3, func(out *server.Peer) { writeValue(out, L.Get(1), s.resp3, 0) })
			return 0
		}}, result.Value)
	}
	if result.Err == nil {
		return reply
	}
	if runtime.Snapshot().Aborts > 0 {
		result.Err.Message = fmt.Sprintf("the embedded Redis ends a script after %v", scriptLimit)
	}
	return capture(s.client, false, func(out *server.Peer) { out.WriteError(s.describe(result.Err)) })
}

func (s *script) load(L *lua.LState) int {
	s.setGlobals(L)
	fn, err := luart.Compile(L, chunkName, s.code)
	if err != nil {
		return lval.Error(L, err.Error())
	}
	return lval.Return(L, fn)
}

var scriptLine = regexp.MustCompile(chunkName[1:] + `:\d+`)

// describe words an uncaught error as Redis does.
func (s *script) describe(failure *luart.Error) string {
	message := failure.Message
	if table, ok := failure.Value().(*lua.LTable); ok && !lval.IsNil(lval.GetString(table, "err")) {
		message = lval.RawString(lval.GetString(table, "err"))
	} else if message != s.raised {
		message = "ERR " + message
	}
	if place := scriptLine.FindString(failure.Traceback); place != "" {
		return message + " script: " + s.sha + ", on @" + place + "."
	}
	return message
}

// setGlobals leaves the VM with Redis's names, which can only be read.
func (s *script) setGlobals(L *lua.LState) {
	names := lval.NewTable(0, 0)
	for _, name := range kept {
		lval.SetString(names, name, lval.GetString(L.G.Global, name))
	}
	lval.SetString(names, "redis", s.library(L))
	lval.SetString(names, "cjson", cjson.Open(L))
	lval.SetString(names, "cmsgpack", msgpackFunctions().Table(L))
	lval.SetString(names, "struct", structFunctions().Table(L))
	for name, value := range lval.All(names) {
		if library, ok := value.(*lua.LTable); ok {
			lval.Set(names, name, protect(L, lval.NewTable(0, 0), library))
		}
	}
	for name, words := range map[string][]string{"KEYS": s.keys, "ARGV": s.args} {
		list := lval.NewTable(len(words), 0)
		for _, word := range words {
			lval.Append(list, lua.LString(word))
		}
		lval.SetString(names, name, list)
	}
	lval.SetString(names, "_G", L.G.Global)
	names.Metatable = lval.Functions{"__index": func(L *lua.LState) int {
		return lval.Error(L, "Script attempted to access nonexistent global variable '"+lval.RawString(L.Get(2))+"'")
	}}.Table(L)
	lval.Clear(L.G.Global)
	protect(L, L.G.Global, names)
}

// protect makes an empty table a view of content.
func protect(L *lua.LState, view, content *lua.LTable) *lua.LTable {
	meta := lval.Functions{"__newindex": func(L *lua.LState) int { return lval.Error(L, "Attempt to modify a readonly table") }}.Table(L)
	lval.SetString(meta, "__index", content)
	view.Metatable = meta
	return view
}

func (s *script) library(L *lua.LState) *lua.LTable {
	nothing := func(*lua.LState) int { return 0 }
	library := lval.Functions{
		"pcall": func(L *lua.LState) int { return lval.Return(L, s.command(L)) },
		"call": func(L *lua.LState) int {
			reply := s.command(L)
			if table, ok := reply.(*lua.LTable); ok && !lval.IsNil(lval.GetString(table, "err")) {
				s.raised = lval.RawString(lval.GetString(table, "err"))
				lval.Raise(L, lua.LString(s.raised))
			}
			return lval.Return(L, reply)
		},
		"error_reply": func(L *lua.LState) int {
			return replyOf(L, "err", func(text string) string {
				text = strings.TrimPrefix(text, "-")
				if !strings.Contains(text, " ") {
					return "ERR " + text
				}
				return text
			})
		},
		"status_reply": func(L *lua.LState) int { return replyOf(L, "ok", strings.Clone) },
		"sha1hex":      func(L *lua.LState) int { return lval.Return(L, lua.LString(digest(lval.CheckString(L, 1)))) },
		"setresp": func(L *lua.LState) int {
			version := lval.CheckInt(L, 1)
			if version != 2 && version != 3 {
				return lval.Error(L, "RESP version must be 2 or 3.")
			}
			s.resp3 = version == 3
			return 0
		},
		"replicate_commands": func(L *lua.LState) int { return lval.Return(L, lua.LTrue) },
		"acl_check_cmd":      func(L *lua.LState) int { return lval.Return(L, lua.LTrue) },
		"breakpoint":         func(L *lua.LState) int { return lval.Return(L, lua.LFalse) },
		// There is no log, replica or debugger for these to reach.
		"log": nothing, "set_repl": nothing, "debug": nothing,
	}.Table(L)
	for name, value := range map[string]int{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": 3, "REDIS_VERSION_NUM": versionNumber,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": 3,
	} {
		lval.SetString(library, name, lval.Int(value))
	}
	lval.SetString(library, "REDIS_VERSION", lua.LString(version))
	return library
}

func replyOf(L *lua.LState, kind string, shape func(string) string) int {
	text, ok := L.Get(1).(lua.LString)
	if !ok || L.GetTop() != 1 {
		return lval.Return(L, errorTable("ERR wrong number or type of arguments"))
	}
	return lval.Return(L, tagged(kind, lua.LString(shape(string(text)))))
}

// command is redis.pcall.
func (s *script) command(L *lua.LState) lua.LValue {
	var words []string
	for _, arg := range lval.Args(L) {
		switch arg := arg.(type) {
		case lua.LString:
			words = append(words, string(arg))
		case lua.LNumber:
			words = append(words, formatNumber(float64(arg)))
		default:
			return errorTable("ERR Lua redis lib command arguments must be strings or integers")
		}
	}
	if len(words) == 0 {
		return errorTable("ERR Please specify at least one argument for this redis lib call")
	}
	name := strings.ToUpper(words[0])
	words[0] = name
	switch {
	case slices.Contains(notInScripts, name):
		return errorTable("ERR This Redis command is not allowed from script")
	case strings.HasPrefix(name, "XREAD") && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, "BLOCK") }):
		return errorTable("ERR " + name + " command is not allowed with BLOCK option from scripts")
	case !s.server.IsRegisteredCommand(name):
		return errorTable("ERR Unknown Redis command called from script")
	case s.readOnly && !s.server.IsReadOnlyCommand(name) && !slices.Contains(harmless, name):
		return errorTable("ERR Write commands are not allowed from read-only scripts.")
	}
	reply := s.call(s.client, s.resp3, words)
	if strings.HasPrefix(reply, "-"+wrongNumber(name)) {
		return errorTable("ERR Wrong number of args calling Redis command from script")
	}
	value, _ := readValue(reply)
	return value
}

// formatNumber is C's %.17g, with its "inf".
func formatNumber(f float64) string {
	return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'g', 17, 64), "+"))
}
