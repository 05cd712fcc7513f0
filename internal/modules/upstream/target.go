package upstream

import (
	"errors"
	"strconv"
	"strings"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/net/dial"
	"gateway/internal/upstream/peers"
)

// Schemes are the two URL prefixes of a protocol. One that has no Secure, and so no TLS, takes a
// bare address, and Plain is only for the log.
type Schemes struct {
	Plain, Secure string
	// Optional lets a URL with neither be plain.
	Optional bool
	// NoURI refuses anything behind the address.
	NoURI bool
	// NoUsualPort demands a port, except after the name of an upstream block.
	NoUsualPort bool
}

// Target is the URL of a *_pass directive, taken apart.
type Target struct {
	// Scheme is one of the Schemes.
	Scheme string
	TLS    bool
	// Authority is the default Host header: the host, with the port unless that is the usual one.
	Authority string
	// Address is the host and any port, as they were written.
	Address string
	// URI is what follows the address, which may be nothing.
	URI string

	peers.Destination
}

// Port is the port as $proxy_port gives it.
func (t *Target) Port() string {
	if t.Dial.Port == 0 {
		return ""
	}
	return strconv.Itoa(int(t.Dial.Port))
}

// errScheme is a URL with a scheme of another protocol.
var errScheme = errors.New("invalid URL prefix")

func parseTarget(url string, schemes Schemes) (t Target, err error) {
	rest, usualPort := url, uint16(80)
	switch {
	case schemes.Secure == "":
		t.Scheme = schemes.Plain
	case httphead.HasPrefixFold(url, schemes.Secure):
		t.Scheme, t.TLS, rest, usualPort = schemes.Secure, true, url[len(schemes.Secure):], 443
	case httphead.HasPrefixFold(url, schemes.Plain):
		t.Scheme, rest = schemes.Plain, url[len(schemes.Plain):]
	case schemes.Optional:
		t.Scheme = schemes.Plain
	default:
		return t, errScheme
	}
	if schemes.NoUsualPort {
		usualPort = 0
	}
	t.Authority = rest
	unix := dial.IsUnix(rest)
	if unix {
		path, uri, _ := strings.Cut(rest[len("unix:"):], ":")
		t.Authority, t.URI = rest[:len("unix:")+len(path)], uri
	} else if end := strings.IndexAny(rest, "/?"); end >= 0 && !schemes.NoURI {
		t.Authority, t.URI = rest[:end], rest[end:]
	}
	var problem string
	t.Dial, problem = peers.ParseAddress(t.Authority, usualPort)
	if problem != "" {
		return t, errors.New(problem + ` in upstream "` + rest + `"`)
	}
	if unix {
		t.Authority, t.Address, t.Host = "localhost", "localhost", "localhost"
		return t, nil
	}
	t.Address, t.Host = t.Authority, peers.WithoutPort(t.Authority)
	t.HasPort = t.Host != t.Authority
	if t.Dial.Port == usualPort {
		t.Authority = t.Host
	}
	return t, nil
}

// Pass is the argument of a *_pass directive.
type Pass struct {
	// Fixed is nil if the URL has variables.
	Fixed *Target

	url    *config.Template
	traits *Traits
}

// ParsePass reads the URL of the directive in hand, and resolves a name that it spells out.
func ParsePass(l *config.Loader, url string, traits *Traits) (*Pass, error) {
	if location := httpcore.ScopeOf(l.Scope).Location; strings.HasSuffix(location.Name, "/") && !l.Scope.Anonymous() {
		location.AutoRedirect = true
	}
	template, err := l.Template(url)
	if err != nil {
		return nil, err
	}
	pass := &Pass{url: template, traits: traits}
	if _, constant := template.Constant(); !constant {
		return pass, nil
	}
	t, err := parseTarget(url, traits.Schemes)
	if err != nil {
		return nil, err
	}
	if err := t.find(l.Config); err != nil {
		return nil, err
	}
	pass.Fixed = &t
	return pass, Groups.Bind(l, &t.Destination)
}

// evaluate gives the target of one request.
func (p *Pass) evaluate(r *httpcore.Request, into *Target) (_ *Target, err error) {
	if p.Fixed != nil {
		return p.Fixed, nil
	}
	url := p.url.Eval(r)
	*into, err = parseTarget(url, p.traits.Schemes)
	if errors.Is(err, errScheme) {
		return nil, errors.New(`invalid URL prefix in "` + peers.OneLine(url) + `"`)
	} else if err != nil {
		return nil, errors.New(peers.OneLine(err.Error()))
	}
	if strings.HasPrefix(into.URI, "?") {
		into.URI = "/" + into.URI
	}
	return into, into.find(r.Scope.Config)
}

// find looks for the target's group. Without one, it must have a port.
func (t *Target) find(cfg *config.Config) error {
	Groups.Find(cfg, &t.Destination)
	if t.Group == nil && t.Dial.Port == 0 && t.Dial.Addr.Path == "" {
		return errors.New(`no port in upstream "` + t.Host + `"`)
	}
	return nil
}
