package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"

	"gateway/internal/dev"
)

const devUsage = `Usage: gateway dev [-p prefix] [-c file]

Runs conf/nginx.conf or nginx.conf from the current folder, or else the built-in
example, on loopback with an embedded Redis and DNS. Logs go to the terminal.

Examples:
  gateway dev
  gateway dev -p ~/site -c staging.conf
`

func runDev(args []string) int {
	flags := flag.NewFlagSet("gateway dev", flag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(os.Stderr, devUsage) }
	prefix, confFile := flags.String("p", "", ""), flags.String("c", "", "")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 1
	}
	if flags.NArg() > 0 {
		return exitStatus(fmt.Errorf("unexpected argument %q; name a configuration with -c", flags.Arg(0)))
	}
	opts := dev.Options{Terminal: os.Stderr}
	folder := cmp.Or(*prefix, ".")
	if file := cmp.Or(*confFile, dev.FindConfig(folder)); file != "" || *prefix != "" {
		var err error
		if opts.Prefix, opts.ConfFile, err = locate(folder, file); err != nil {
			return exitStatus(err)
		}
	}
	session, err := dev.New(opts)
	if err != nil {
		return exitStatus(err)
	}
	defer session.Close()
	return serve(session.Gateway, session.Announce)
}
