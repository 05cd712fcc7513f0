package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"gateway/internal/cli/dev"
	"gateway/internal/sys/errlog"
)

const devUsage = `Usage: gateway dev [OPTIONS]

Runs conf/nginx.conf or nginx.conf from the current folder, or else the built-in
example, on loopback with an embedded Redis and DNS. It needs no root, reloads
when a file is saved, and has a status page at http://` + dev.DefaultStatus + `/.

Options (those marked * may be repeated):
  -p DIR               the folder that paths start from
  -c FILE              the configuration
  --map FROM=TO      * read an absolute path, a file or a folder, from TO
  --env-file FILE    * set the NAME=VALUE lines of FILE
  --redis-name NAME  * lead NAME to Redis on any port, as ` + dev.RedisName + ` does
  --seed FILE        * run the Redis commands in FILE, one a line
  --redis ADDR         use the real Redis at HOST:PORT or unix:PATH
  --redis-port PORT    where redis-cli finds the embedded Redis (default: 8079)
  --host NAME=IP     * add a name to the embedded DNS
  --bind ADDR          listen on this IP address, not on loopback
  --port FROM=TO     * move the listeners on port FROM to port TO
  --status ADDR        the status page's PORT or IP:PORT, or off
  --access-log         print the configuration's own access logs too
  --log-level LEVEL    what the error log shows, from debug to emerg (default: notice)
  --debug[=PORT]       take a debugger's connection on loopback (default: 8071)

Examples:
  gateway dev
  gateway dev -p ~/site -c staging.conf --port 8080=9080
  gateway dev --map /etc/nginx=conf --redis-name redis.prod.svc --seed routes.redis
  gateway dev --redis 127.0.0.1:6379 --host api.internal=127.0.0.1 --env-file dev.env
`

const initUsage = `Usage: gateway init DIR

Writes the example, a registry gateway with a heartbeat, into DIR as a starter
project, with settings for the Lua language server. Files that are there already
are kept, except for the generated definitions in .gateway/types.

Examples:
  gateway init hello && cd hello && gateway dev
  gateway init .
`

func runDev(args []string) int {
	opts, err := parseDevOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(devUsage)
		return 0
	} else if err != nil {
		return exitStatus(fmt.Errorf("%w\n`gateway dev --help` lists the options", err))
	}
	folder := cmp.Or(opts.Prefix, ".")
	if file := cmp.Or(opts.ConfFile, dev.FindConfig(folder)); file != "" || opts.Prefix != "" {
		opts.Prefix, opts.ConfFile, err = locate(folder, file)
		if err != nil {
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

// devFlags returns the options that `gateway test` takes too.
func devFlags(o *dev.Options) *flag.FlagSet {
	*o = dev.Options{Terminal: os.Stderr, Ports: map[uint16]uint16{}, Hosts: map[string][]netip.Addr{}}
	flags := flag.NewFlagSet("gateway dev", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.Prefix, "p", "", "")
	flags.StringVar(&o.ConfFile, "c", "", "")
	flags.StringVar(&o.Status, "status", "", "")
	flags.BoolVar(&o.AccessLog, "access-log", false, "")
	flags.BoolFunc("debug", "", func(text string) (err error) {
		o.DebugPort = dev.DefaultDebugPort
		if text != "true" {
			o.DebugPort, err = parsePort(text)
		}
		return err
	})
	for name, set := range map[string]func(string) error{
		"map":        o.Paths.Add,
		"env-file":   func(path string) error { o.EnvFiles = append(o.EnvFiles, path); return nil },
		"seed":       func(path string) error { o.Seeds = append(o.Seeds, path); return nil },
		"redis":      func(text string) (err error) { o.Redis, err = parseRedisAddress(text); return err },
		"redis-port": func(text string) (err error) { o.RedisPort, err = parsePort(text); return err },
		"bind":       func(text string) (err error) { o.Bind, err = parseIP(text); return err },
		"log-level": func(text string) error {
			level, ok := errlog.ParseLevel(text)
			o.LogLevel = &level
			if !ok {
				return errors.New("expected debug, info, notice, warn, error, crit, alert or emerg")
			}
			return nil
		},
		"redis-name": func(text string) error {
			name, err := parseHostName(text)
			o.RedisNames = append(o.RedisNames, name)
			return err
		},
		"host": func(text string) error {
			nameText, ipText, _ := strings.Cut(text, "=")
			name, nameErr := parseHostName(nameText)
			ip, ipErr := parseIP(ipText)
			o.Hosts[name] = append(o.Hosts[name], ip)
			return cmp.Or(nameErr, ipErr)
		},
		"port": func(text string) error {
			fromText, toText, _ := strings.Cut(text, "=")
			from, fromErr := parsePort(fromText)
			to, toErr := parsePort(toText)
			o.Ports[from] = to
			if fromErr != nil || toErr != nil {
				return errors.New("expected two ports, such as 8080=9080")
			}
			return nil
		},
	} {
		flags.Func(name, "", set)
	}
	return flags
}

func parseDevOptions(args []string) (o dev.Options, _ error) {
	flags := devFlags(&o)
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; name a configuration with -c", flags.Arg(0))
	case o.Redis != "" && o.RedisPort != 0:
		return o, errors.New("--redis-port is for the embedded Redis, which --redis replaces")
	}
	return o, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("expected a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return ip, errors.New("expected an IP address, such as 127.0.0.1")
	}
	return ip.Unmap(), nil
}

func parseHostName(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	if _, err := netip.ParseAddr(name); err == nil {
		return "", errors.New("an IP address is never looked up; for a script that dials 127.0.0.1:6379, use --redis-port 6379")
	}
	if !regexp.MustCompile(`^[\w-]{1,63}(\.[\w-]{1,63})*$`).MatchString(name) {
		return "", errors.New("expected a host name, without a port")
	}
	return name, nil
}

func parseRedisAddress(text string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(text, "redis://"), "/")
	switch _, _, err := net.SplitHostPort(address); {
	case strings.HasPrefix(address, "unix:"):
	case address == "" || strings.ContainsAny(address, "@/"):
		return "", errors.New("expected HOST:PORT or unix:PATH; scripts send their own password and choose their own database")
	case err != nil:
		address = net.JoinHostPort(strings.Trim(address, "[]"), "6379")
	}
	return address, nil
}

func runInit(args []string) int {
	flags := flag.NewFlagSet("gateway init", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		fmt.Print(initUsage)
		return 0
	} else if err != nil || flags.NArg() != 1 || flags.Arg(0) == "" {
		return exitStatus(errors.New("name one folder, as in `gateway init hello`"))
	}
	written, kept, err := dev.WriteProject(flags.Arg(0))
	for _, path := range written {
		fmt.Println("wrote", path)
	}
	for _, path := range kept {
		fmt.Println("kept ", path, "(it was there already)")
	}
	if err == nil {
		fmt.Println("\nRun `gateway dev` in that folder, then edit and save any of these files.")
	}
	return exitStatus(err)
}
