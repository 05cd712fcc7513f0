package devredis

import (
	"crypto/sha1"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2/server"

	"gateway/internal/luart"
)

const chunkName = "@user_script"

func digest(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }

// cutFlags takes off a first line such as "#!lua flags=no-writes", and leaves its line break.
func cutFlags(source string) (code string, readOnly bool) {
	if !strings.HasPrefix(source, "#!lua") {
		return source, false
	}
	first, rest, _ := strings.Cut(source, "\n")
	return "\n" + rest, strings.Contains(first, "no-writes")
}

// remember keeps a script that compiles, and otherwise answers with its error.
func (e *extension) remember(out *server.Peer, source string) (sha string, ok bool) {
	sha = digest(source)
	if _, known := e.scripts[sha]; known {
		return sha, true
	}
	code, _ := cutFlags(source)
	if err := luart.InlineChunk(chunkName, code).Compile(); err != nil {
		out.WriteError("ERR Error compiling script (new function): " + err.Message)
		return "", false
	}
	e.scripts[sha] = source
	return sha, true
}

// eval is EVAL and EVALSHA, and the same with _RO.
func (e *extension) eval(out *server.Peer, words []string) {
	if len(words) < 3 {
		out.WriteError(wrongNumber(words[0]))
		return
	}
	args := words[3:]
	keys, err := strconv.Atoi(words[2])
	switch {
	case err != nil:
		out.WriteError("ERR value is not an integer or out of range")
		return
	case keys < 0:
		out.WriteError("ERR Number of keys can't be negative")
		return
	case keys > len(args):
		out.WriteError("ERR Number of keys can't be greater than number of args")
		return
	}
	sha, ok := strings.ToLower(words[1]), true
	if !strings.HasPrefix(words[0], "EVALSHA") {
		sha, ok = e.remember(out, words[1])
	}
	if source, known := e.scripts[sha]; known {
		code, readOnly := cutFlags(source)
		s := &script{
			extension: e, client: out, sha: sha, code: code, keys: args[:keys], args: args[keys:],
			readOnly: readOnly || strings.HasSuffix(words[0], "_RO"),
		}
		out.WriteRaw(s.run())
	} else if ok {
		out.WriteError("NOSCRIPT No matching script. Please use EVAL.")
	}
}

func (e *extension) script(out *server.Peer, words []string) {
	if len(words) < 2 {
		out.WriteError(wrongNumber(words[0]))
		return
	}
	switch action, args := strings.ToLower(words[1]), words[2:]; {
	case action == "load" && len(args) == 1:
		if sha, ok := e.remember(out, args[0]); ok {
			out.WriteBulk(sha)
		}
	case action == "exists" && len(args) > 0:
		out.WriteLen(len(args))
		for _, sha := range args {
			if _, known := e.scripts[strings.ToLower(sha)]; known {
				out.WriteInt(1)
			} else {
				out.WriteInt(0)
			}
		}
	case action == "flush":
		if !slices.Contains([]string{"", "SYNC", "ASYNC"}, strings.ToUpper(strings.Join(args, " "))) {
			out.WriteError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
			return
		}
		clear(e.scripts)
		out.WriteOK()
	case action == "kill" && len(args) == 0:
		out.WriteError("NOTBUSY No scripts in execution right now.")
	case action == "load" || action == "exists" || action == "kill":
		out.WriteError(wrongNumber("script|" + action))
	default:
		out.WriteError("ERR unknown subcommand '" + words[1] + "'. Try SCRIPT HELP.")
	}
}
