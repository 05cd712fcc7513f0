// Package resolve holds the resolver directives, which fill in Scope.Names. It
// resolves nothing at run time: that is for those who dial.
package resolve

import (
	"net/netip"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
)

// Module returns the module.
func Module() *config.Module {
	// An upstream block uses them for `server NAME resolve`.
	const in = nginxconf.AnyHTTP | nginxconf.Upstream | nginxconf.Stream | nginxconf.StreamServer | nginxconf.StreamUpstream
	rows := config.Rows[resolver.Settings]((*config.Scope).Names)
	extension := func(d config.Directive, note string) config.Directive {
		return config.Noted(d, nginxconf.Extension, note)
	}
	return &config.Module{
		Name: "resolve",
		Directives: []config.Directive{
			{Name: "resolver", In: in, Args: nginxconf.AtLeast(1), Set: setResolver},
			rows.Duration("resolver_timeout", in, "30s", func(s *resolver.Settings) *time.Duration { return &s.Timeout }),
			extension(rows.Flag("resolver_follow", in, "on", func(s *resolver.Settings) *bool { return &s.Follow }),
				"Connections follow a name to its new addresses."),
			extension(rows.Flag("resolver_report_moves", in, "on", func(s *resolver.Settings) *bool { return &s.ReportMoves }),
				"A timer whose Redis has moved is given one failure in an extra run, so that it registers again."),
			extension(rows.Flag("resolver_search", in, "on", func(s *resolver.Settings) *bool { return &s.Search }),
				"A name that is not found as written is sought in /etc/hosts and the search domains."),
			extension(durationOrOff("resolver_stale", in, "60s", func(s *resolver.Settings) *time.Duration { return &s.Stale }),
				"How long an expired answer is used while DNS fails."),
			extension(durationOrOff("resolver_wait", in, "0", func(s *resolver.Settings) *time.Duration { return &s.Wait }),
				"How long a connect is retried while the name does not exist or its address refuses."),
		},
		Finish: finish,
	}
}

func durationOrOff(name string, in nginxconf.Context, def string, field func(*resolver.Settings) *time.Duration) config.Directive {
	set := func(l *config.Loader, n *nginxconf.Node) (err error) {
		value := field(l.Scope.Names())
		*value = 0
		if !strings.EqualFold(n.Args[0], "off") {
			*value, err = n.Duration(0)
		}
		return err
	}
	return config.Directive{Name: name, In: in, Args: nginxconf.Takes(1), Default: def, Set: set}
}

func finish(l *config.Loader) error {
	env, log := l.Config.Names, l.Config.Main.Log
	if http := l.Config.Block(nginxconf.HTTP); http != nil {
		log = http.Log
	}
	l.Config.AddHooks(config.Hooks{Start: func() {
		env.SetLog(func(message string) { log.Log(errlog.Notice, nil, message) })
	}})
	return nil
}

func setResolver(l *config.Loader, n *nginxconf.Node) error {
	env := l.Config.Names
	var cfg resolver.Config
	for _, arg := range n.Args {
		if err := applyArgument(env, &cfg, n, arg); err != nil {
			return err
		}
	}
	switch {
	case cfg.NoIPv4 && cfg.NoIPv6:
		return n.Errorf(`"ipv4" and "ipv6" cannot both be "off"`)
	case len(cfg.Servers) == 0 && len(env.Servers) == 0:
		return n.Errorf("no name servers defined")
	}
	l.Scope.Names().Resolver = env.Resolver(cfg)
	return nil
}

func applyArgument(env *resolver.Env, cfg *resolver.Config, n *nginxconf.Node, arg string) error {
	key, value, isOption := strings.Cut(arg, "=")
	isFlag, valid := value == "on" || value == "off", true
	switch {
	case !isOption:
		servers, err := parseServer(env, n, arg)
		cfg.Servers = append(cfg.Servers, servers...)
		return err
	case key == "valid":
		cfg.Valid, valid = nginxconf.ParseDuration(value)
		valid = valid && !strings.Contains(value, "ms")
	case key == "ipv4":
		cfg.NoIPv4, valid = value == "off", isFlag
	case key == "ipv6":
		cfg.NoIPv6, valid = value == "off", isFlag
	case key == "local" && value != "off" && len(env.Servers) == 0:
		if value == "on" {
			value = ""
		}
		servers, err := env.LocalServers(value)
		if err != nil {
			return n.Errorf("unable to parse local resolver: %v", err)
		}
		cfg.Servers = append(cfg.Servers, servers...)
	default:
		valid = key == "local"
	}
	if !valid {
		return n.Errorf("invalid parameter: %s", arg)
	}
	return nil
}

func parseServer(env *resolver.Env, n *nginxconf.Node, arg string) ([]netip.AddrPort, error) {
	target, err := dial.ParseTarget(arg, resolver.Port)
	switch {
	case err != nil:
		text := err.Error()
		return nil, n.Errorf(`%s in resolver "%s"`, text[strings.LastIndex(text, ": ")+2:], arg)
	case dial.IsUnix(arg):
		return nil, n.Errorf(`invalid host in resolver "%s"`, arg)
	case target.Name == "":
		return []netip.AddrPort{target.Addr.IP}, nil
	case len(env.Servers) > 0:
		return nil, nil // it is replaced, so its name need not exist here
	}
	addrs, err := env.LookupAtLoad(target.Name)
	if err != nil {
		return nil, n.Errorf(`host not found in resolver "%s"`, arg)
	}
	servers := make([]netip.AddrPort, len(addrs))
	for i, addr := range addrs {
		servers[i] = netip.AddrPortFrom(addr, target.Port)
	}
	return servers, nil
}
