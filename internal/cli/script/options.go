package script

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"gateway/internal/cli/dev"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
)

const usage = `Usage: gateway run [OPTIONS] FILE [ARGS]
       gateway run [OPTIONS] -e CODE [ARGS]
       gateway run [OPTIONS]

Runs a Lua script with cosockets, timers and the rest of ngx, and no configuration.
A FILE of - is read from standard input. An error exits with status 1.
On a terminal with no script, it runs each line that you type.

Options:
  -e CODE                run CODE; several are joined
  -I DIR                 look for modules in DIR first
  --shdict 'NAME SIZE'   make the shared dictionary ngx.shared.NAME
  --ns ADDR              ask this name server, not the system's
  --dev[=ADDR]           use the Redis and DNS of a running gateway dev, whose status
                         page is at PORT or IP:PORT (default: ` + dev.DefaultStatus + `)
  --profile FILE         write where Lua spent its time, for go tool pprof
  --wait TIME            when the script ends, let its timers run this long
  --errlog-level LEVEL   what ngx.log shows (default: warn)
  --http-conf TEXT       lua_* and resolver directives for the http block

Examples:
  gateway run -e 'ngx.say(ngx.md5("hello"))'
  gateway run -I lua --shdict 'routes 1m' tools/check.lua redis.internal
  gateway run -I lua --wait 30s -e 'require("heartbeat").start()'
  gateway run --dev -I lua
`

type options struct {
	code, includes, dicts, servers []string
	directives                     []*nginxconf.Node
	wait                           time.Duration
	logLevel                       string
	// dev is the status address of `gateway dev`, or "".
	dev, profile string
	interactive  bool
	file         string
	arguments    []string
}

func parseOptions(args []string) (*options, error) {
	o := new(options)
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, list := range map[string]*[]string{"e": &o.code, "I": &o.includes, "shdict": &o.dicts, "ns": &o.servers} {
		flags.Func(name, "", func(value string) error {
			*list = append(*list, value)
			return nil
		})
	}
	flags.StringVar(&o.logLevel, "errlog-level", "warn", "")
	flags.StringVar(&o.profile, "profile", "", "")
	flags.BoolFunc("dev", "", func(value string) error {
		if value == "true" {
			value = dev.DefaultStatus
		} else if !strings.Contains(value, ":") {
			value = "127.0.0.1:" + value
		}
		o.dev = value
		if _, err := netip.ParseAddrPort(value); err != nil {
			return errors.New("expected PORT or IP:PORT")
		}
		return nil
	})
	flags.Func("wait", "", func(value string) error {
		var ok bool
		o.wait, ok = nginxconf.ParseDuration(value)
		if !ok {
			return errors.New("expected a time such as 500ms or 10s")
		}
		return nil
	})
	flags.Func("http-conf", "", func(value string) error {
		nodes, err := nginxconf.Parse("--http-conf", value)
		o.directives = append(o.directives, nodes...)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	o.arguments = flags.Args()
	switch {
	case o.dev != "" && len(o.servers) > 0:
		return nil, errors.New("--dev has its own name server, so leave out --ns")
	case len(o.code) > 0:
		o.file = "(command line)"
	case len(o.arguments) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
		o.file, o.interactive = "stdin", true
	case len(o.arguments) == 0:
		return nil, errors.New("name a Lua file, or give code with -e")
	default:
		o.file, o.arguments = o.arguments[0], o.arguments[1:]
	}
	return o, nil
}

// chunk returns nil for the REPL.
func (o *options) chunk() (*luart.Chunk, error) {
	switch {
	case len(o.code) > 0:
		return luart.InlineChunk("="+o.file, strings.Join(o.code, "\n")), nil
	case o.interactive:
		return nil, nil
	case o.file != "-":
		return luart.FileChunk(o.file), nil
	}
	source, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("cannot read stdin: %w", err)
	}
	return luart.InlineChunk("=stdin", string(source)), nil
}
