package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"gateway/internal/cli/dev"
	"gateway/internal/cli/spec"
	"gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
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
  --allow ADDR       * let tests reach the real PORT of 127.0.0.1, IP:PORT or unix:PATH

From gateway dev: -p, -c, --map, --env-file, --redis-name, --redis-port, --seed, --host
and --log-level. --bind, --port, --status and --access-log are accepted, and have no effect.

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

func parseAllowed(text string) (netio.Addr, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		return netio.Addr{Path: path}, nil
	}
	if !strings.Contains(text, ":") {
		text = "127.0.0.1:" + text
	}
	addr, err := netip.ParseAddrPort(text)
	if err != nil || addr.Port() == 0 {
		return netio.Addr{}, errors.New("expected PORT, IP:PORT or unix:PATH; --host gives a name")
	}
	return netio.Addr{IP: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())}, nil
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
	flags.Func("allow", "", func(text string) error {
		addr, err := parseAllowed(text)
		o.Dev.Allowed = append(o.Dev.Allowed, addr)
		return err
	})
	// Options may follow a path.
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		o.Paths = append(o.Paths, flags.Arg(0))
	}
	if err != nil {
		return o, err
	} else if o.Dev.Redis != "" {
		return o, errors.New("--redis is refused: each test empties Redis, so only the embedded one is used")
	} else if o.Dev.DebugPort != 0 {
		return o, errors.New("--debug is refused: only `gateway dev` has a debugger")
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
