// Package referer is ngx_http_referer_module. It computes $invalid_referer, and
// leaves acting on it to the configuration.
package referer

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
)

type settings struct{ valid *validReferers }

type validReferers struct {
	none, blocked, serverNames bool
	// hosts holds the start of the path that each host must have.
	hosts    config.HostTable[string]
	patterns []*config.Regex
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const contexts = conf.Server | conf.Location
	return &config.Module{
		Name: "referer", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "valid_referers", In: contexts, Args: conf.AtLeast(1), Repeat: true, Set: setValid},
			config.NoEffect("referer_hash_max_size", conf.AnyHTTP, conf.Takes(1)),
			config.NoEffect("referer_hash_bucket_size", conf.AnyHTTP, conf.Takes(1)),
		},
		Variables: config.Variables[*httpcore.Request]{{Name: "invalid_referer", Changeable: true, CacheIfUsed: true, Get: func(r *httpcore.Request) (string, bool) {
			if valid := key.Of(r.Block()).valid; valid == nil || valid.accept(r) {
				return "", true
			}
			return "1", true
		}}},
	}
}

func setValid(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.valid = new(validReferers)
	}
	for _, arg := range n.Args {
		host, path := splitHost(arg, "/")
		switch {
		case arg == "none":
			c.valid.none = true
		case arg == "blocked":
			c.valid.blocked = true
		case arg == "server_names":
			c.valid.serverNames = true
		case len(arg) > 1 && arg[0] == '~':
			pattern, err := l.Regex(arg[1:], true)
			if err != nil {
				return err
			}
			c.valid.patterns = append(c.valid.patterns, pattern)
		case host == "" || host == "~" || !config.ValidWildcard(host):
			return n.Errorf(`invalid hostname or wildcard "%s"`, arg)
		case !c.valid.hosts.Add(host, path):
			return n.Errorf(`conflicting parameter "%s"`, host)
		}
	}
	return nil
}

// splitHost cuts text before the first of ends, and lowers the host.
func splitHost(text, ends string) (host, rest string) {
	if i := strings.IndexAny(text, ends); i >= 0 {
		text, rest = text[:i], text[i:]
	}
	return ascii.Lower(text), rest
}

// maxHost is the longest name that nginx looks at.
const maxHost = 256

func (v *validReferers) accept(r *httpcore.Request) bool {
	referer, sent := r.Headers.Lookup("Referer")
	if !sent {
		return v.none
	}
	scheme, target, _ := strings.Cut(referer, "://")
	if len(referer) < len("http://i.ru") || !httphead.EqualFold(scheme, "http") && !httphead.EqualFold(scheme, "https") {
		return v.blocked
	}
	host, rest := splitHost(target, "/:")
	if len(host) > maxHost {
		return false
	}
	if start, known := v.hosts.Find(host); known {
		_, path := splitHost(rest, "/")
		return strings.HasPrefix(path, start)
	}
	for _, pattern := range v.patterns {
		if matched, _ := pattern.Match(target); matched {
			return true
		}
	}
	return v.serverNames && r.Scope.Server.HasName(host)
}
