package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"gateway/internal/cli/dev"
	"gateway/internal/cli/spec"
	"gateway/internal/config/nginxconf"
)

const testUsage = `Usage: gateway test [OPTIONS] [FILE or FOLDER]...

Runs spec/**/*_spec.lua against the project's configuration. Each test gets a
fresh gateway, Redis and DNS, on ports of their own. The exit status is 1 if a
test fails or hangs, or if none is found.

Options (those marked * may be repeated):
  --filter TEXT      * run the tests whose name has TEXT, or matches it as a Lua pattern
  --filter-out TEXT  * leave such tests out
  --watch              run again when a file is saved
  --timeout TIME       the limit for each test (default: 10s)
  --junit FILE         write the results as JUnit XML
  --coverage FILE      write line coverage in lcov's format
  --helper FILE      * run this Lua file before each spec file

From gateway dev: -p, -c, --map, --env-file, --redis-name, --redis-port, --seed and --host.
--bind, --port and --status are accepted, and have no effect.

Examples:
  gateway test
  gateway test --watch --filter heartbeat
  gateway test spec/router_spec.lua --junit results.xml --coverage lcov.info
`

func runTest(args []string) int {
	opts, err := parseTestOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(testUsage)
		return 0
	} else if err != nil {
		return exitStatus(fmt.Errorf("%w\n`gateway test --help` lists the options", err))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process.
	err = spec.Run(ctx, opts)
	if errors.Is(err, spec.ErrFailed) {
		return 1
	}
	return exitStatus(err)
}

func parseTestOptions(args []string) (o spec.Options, err error) {
	o.Out, o.Timeout = os.Stdout, 10*time.Second
	flags := devFlags(&o.Dev)
	flags.BoolVar(&o.Watch, "watch", false, "")
	flags.StringVar(&o.JUnit, "junit", "", "")
	flags.StringVar(&o.Coverage, "coverage", "", "")
	for name, list := range map[string]*[]string{"filter": &o.Filters, "filter-out": &o.Exclusions, "helper": &o.Helpers} {
		flags.Func(name, "", func(text string) error { *list = append(*list, text); return nil })
	}
	flags.Func("timeout", "", func(text string) error {
		o.Timeout, _ = nginxconf.ParseDuration(text)
		if o.Timeout <= 0 {
			return errors.New("expected a time such as 500ms or 30s")
		}
		return nil
	})
	// Options may follow a path.
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		o.Paths = append(o.Paths, flags.Arg(0))
	}
	if err != nil {
		return o, err
	} else if o.Dev.Redis != "" {
		return o, errors.New("--redis is refused: each test empties Redis, so only the embedded one is used")
	}
	folder := cmp.Or(o.Dev.Prefix, ".")
	file := cmp.Or(o.Dev.ConfFile, dev.FindConfig(folder))
	o.Dev.AccessLog = false
	o.Dev.Prefix, o.Dev.ConfFile, err = locate(folder, file)
	if file == "" {
		o.Dev.ConfFile = ""
	}
	return o, err
}
