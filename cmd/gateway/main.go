// Command gateway runs OpenResty configurations and scripts. With nginx's options
// it stands in for nginx; its own tools are subcommands. This package owns the
// command line and signals, and nothing that they ask for.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"gateway/internal/app/supervisor"
	"gateway/internal/cli/registry"
	"gateway/internal/cli/script"
	"gateway/internal/luart/stdlib/ctime"
)

// subcommand is one `gateway NAME`. Run gets the arguments after the name, and
// returns the exit status.
type subcommand struct {
	name, summary string
	run           func(args []string) int
}

func subcommands() []subcommand {
	return []subcommand{
		{"run", "run a Lua script with the ngx API and no configuration", script.Main},
		{"dev", "run a configuration locally, with embedded Redis and DNS", runDev},
		{"test", "run a project's specs against its configuration", runTest},
		{"init", "write the example into a folder, as a starter project", runInit},
		{"registry", "list the proxies in a Redis registry, and whether they are alive", registry.Main},
		{"help", "show this text, or with a command's name its options and examples", runHelp},
	}
}

func runHelp(args []string) int {
	if len(args) > 0 && args[0] != "help" && !strings.HasPrefix(args[0], "-") {
		return dispatch([]string{args[0], "--help"})
	}
	fmt.Print(usage())
	return 0
}

func main() {
	runtime.MemProfileRate = 0 // until a listener can serve the profile
	if tz, ok := os.LookupEnv("TZ"); ok {
		time.Local = ctime.Zone(tz)
	}
	os.Exit(dispatch(os.Args[1:]))
}

func dispatch(args []string) int {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return nginx(args)
	}
	if args[0] == supervisor.ChildArgument {
		return serveChild()
	}
	for _, command := range subcommands() {
		if command.name == args[0] {
			return command.run(args[1:])
		}
	}
	return exitStatus(fmt.Errorf("unknown command %q; `gateway help` lists them", args[0]))
}

// exitStatus prints err, if there is one.
func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "gateway:", err)
	return 1
}

func usage() string {
	var commands strings.Builder
	for _, command := range subcommands() {
		fmt.Fprintf(&commands, "  %-14s%s\n", command.name, command.summary)
	}
	return `Usage: gateway [-?hvVtTq] [-s signal] [-p prefix] [-e file] [-c file] [-g directives]
       gateway COMMAND [ARGUMENTS]

Options, as in nginx:
  -?, -h        show this text
  -v            show the version
  -V            show the version and how it was built
  -t            check the configuration and its Lua, and list all that is not supported
  -T            do the same, and print the configuration
  -q            print only problems during a check
  -s signal     tell the running gateway to stop, quit, reopen or reload
  -p prefix     the folder that paths start from (default: PREFIX when installed
                as PREFIX/sbin/nginx, otherwise the current folder)
  -e file       the error log until the configuration names one (default: logs/error.log)
  -c file       the configuration (default: conf/nginx.conf)
  -g directives directives of the main context, read before the file

Commands:
` + commands.String() + `
Examples:
  gateway dev                                   try the example, or the project in this folder
  gateway -t -p /usr/local/openresty/nginx      can this installation switch?
  gateway -p /srv/site -g 'daemon off;'         serve in the foreground
  gateway -p /srv/site -s reload                apply a changed configuration
`
}
