package main

import (
	"fmt"
	"os"
	"runtime"

	"gateway/internal/app"
	"gateway/internal/app/supervisor"
	"gateway/internal/config"
	"gateway/internal/sys/version"
)

// nginx does what nginx would with the same arguments, in the same words.
func nginx(args []string) int {
	o, err := parseOptions(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "nginx:", err)
		return 1
	}
	o.test = o.test || o.dump
	prefix, confFile, err := locate(o.prefix, o.confFile)
	if err != nil {
		return exitStatus(err)
	}
	if o.help || o.version || o.build {
		fmt.Fprintf(os.Stderr, "nginx version: nginx/%s (gateway %s)\n", config.Version, version.String())
		if o.help {
			fmt.Fprint(os.Stderr, usage())
		}
		if o.build {
			fmt.Fprintf(os.Stderr, "built by %s %s/%s\nTLS SNI support enabled\nconfigure arguments: --prefix=%s\n",
				runtime.Version(), runtime.GOOS, runtime.GOARCH, prefix)
		}
		if !o.test {
			return 0
		}
	}
	// This one serves only under master_process off. A supervisor's child makes its own.
	gateway := app.New(app.Options{
		Prefix: prefix, ConfFile: confFile, Globals: o.globals, ErrorLog: o.errorLog, Quiet: o.quiet, Prepare: letLuaExit,
	})
	switch {
	case o.test:
		return test(gateway, confFile, o)
	case o.signal != "":
		if gateway.Signal(signalNames[o.signal]) != nil {
			return 1
		}
		return 0
	}
	preamble := gateway.Preamble()
	setZone(preamble.Zone)
	switch started := asDaemon(); {
	case started == nil && preamble.Daemon && !supervisor.Inherits():
		return startDaemon()
	case !preamble.Single:
		return supervise(supervisor.Command{Prefix: prefix, ConfFile: confFile, Globals: o.globals, ErrorLog: o.errorLog, Zone: preamble.Zone}, started)
	case started != nil:
		return serve(gateway, started)
	}
	return serve(gateway, func() {})
}

func test(gateway *app.App, confFile string, o *options) int {
	tree, err := gateway.Test()
	if err != nil {
		fmt.Fprintf(os.Stderr, "nginx: configuration file %s test failed\n", confFile)
		return 1
	}
	if !o.quiet {
		fmt.Fprintf(os.Stderr, "nginx: the configuration file %s syntax is ok\n", confFile)
		fmt.Fprintf(os.Stderr, "nginx: configuration file %s test is successful\n", confFile)
	}
	if o.dump {
		for _, file := range tree.Files {
			fmt.Printf("# configuration file %s:\n%s\n", file.Path, file.Text)
		}
	}
	return 0
}
