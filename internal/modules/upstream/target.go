package upstream

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/ascii"
	"gateway/internal/upstream/balance"
)

// Schemes are the two URL prefixes of a protocol.
type Schemes struct {
	Plain, Secure string
	// Optional lets a URL with neither be plain.
	Optional bool
	// NoURI refuses anything behind the address.
	NoURI bool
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

	host     string // as written, without the port
	address  dial.Target
	hasPort  bool
	upstream *Upstream // nil if variables gave an address that no upstream has
}

// Port is the port as $proxy_port gives it.
func (t *Target) Port() string {
	if t.address.Port == 0 {
		return ""
	}
	return strconv.Itoa(int(t.address.Port))
}

// errScheme is a URL with a scheme of another protocol.
var errScheme = errors.New("invalid URL prefix")

func parseTarget(url string, schemes Schemes) (t Target, err error) {
	rest, usualPort := url, uint16(80)
	switch {
	case httphead.HasPrefixFold(url, schemes.Secure):
		t.Scheme, t.TLS, rest, usualPort = schemes.Secure, true, url[len(schemes.Secure):], 443
	case httphead.HasPrefixFold(url, schemes.Plain):
		t.Scheme, rest = schemes.Plain, url[len(schemes.Plain):]
	case schemes.Optional:
		t.Scheme = schemes.Plain
	default:
		return t, errScheme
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
	t.address, problem = parseAddress(t.Authority, usualPort)
	if problem != "" {
		return t, errors.New(problem + ` in upstream "` + rest + `"`)
	}
	if unix {
		t.Authority, t.Address, t.host = "localhost", "localhost", "localhost"
		return t, nil
	}
	t.Address, t.host = t.Authority, withoutPort(t.Authority)
	t.hasPort = t.host != t.Authority
	if t.address.Port == usualPort {
		t.Authority = t.host
	}
	return t, nil
}

func withoutPort(authority string) string {
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		return authority[:colon]
	}
	return authority
}

// parseAddress returns what is wrong, if anything, in nginx's words.
func parseAddress(text string, usualPort uint16) (address dial.Target, problem string) {
	if !dial.IsUnix(text) && !strings.HasPrefix(text, "[") && strings.Count(text, ":") > 1 {
		return address, "invalid port"
	}
	if !dial.IsUnix(text) && strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' }) {
		return address, "invalid host"
	}
	return dial.ReadTarget(text, usualPort)
}

func withPort(ips []netip.Addr, port uint16) []netio.Addr {
	addrs := make([]netio.Addr, len(ips))
	for i, ip := range ips {
		addrs[i].IP = netip.AddrPortFrom(ip, port)
	}
	return addrs
}

// Pass is the argument of a *_pass directive.
type Pass struct {
	// Fixed is nil if the URL has variables.
	Fixed *Target

	url     *config.Template
	schemes Schemes
}

// ParsePass reads the URL of the directive in hand, and resolves a name that it spells out.
func ParsePass(l *config.Loader, url string, schemes Schemes) (*Pass, error) {
	if location := httpcore.ScopeOf(l.Scope).Location; strings.HasSuffix(location.Name, "/") && !l.Scope.Anonymous() {
		location.AutoRedirect = true
	}
	template, err := l.Template(url)
	if err != nil {
		return nil, err
	}
	pass := &Pass{url: template, schemes: schemes}
	if _, constant := template.Constant(); !constant {
		return pass, nil
	}
	t, err := parseTarget(url, schemes)
	if err != nil {
		return nil, err
	}
	pass.Fixed = &t
	reg := registries.Of(l.Config)
	t.upstream = reg.block(&t)
	if t.upstream != nil && t.hasPort {
		return nil, errors.New(`upstream "` + t.upstream.Name + `" may not have port ` + t.Port())
	}
	if t.upstream == nil {
		t.upstream, err = reg.addLiteral(l, &t)
	}
	return pass, err
}

func (reg *registry) block(t *Target) *Upstream {
	if t.address.Addr.Path != "" {
		return nil
	}
	return reg.blocks[ascii.Lower(t.host)]
}

func literalKey(address dial.Target) dial.Target {
	address.Name = ascii.Lower(address.Name)
	return address
}

func (reg *registry) addLiteral(l *config.Loader, t *Target) (*Upstream, error) {
	key := literalKey(t.address)
	if u := reg.literal[key]; u != nil {
		return u, nil
	}
	addrs, found := lookUpAtLoad(l, t.address)
	if !found {
		return nil, errors.New(`host not found in upstream "` + t.host + `"`)
	}
	u := &Upstream{Name: key.String(), scope: l.Scope}
	u.members = []balance.Member{{Server: balance.NewServer(u.Name), Addrs: addrs}}
	if reg.literal == nil {
		reg.literal = map[dial.Target]*Upstream{}
	}
	reg.literal[key], reg.all = u, append(reg.all, u)
	return u, nil
}

// evaluate gives the target of one request. As in nginx, a name is sought among the
// upstreams before DNS is asked.
func (p *Pass) evaluate(r *httpcore.Request, into *Target) (_ *Target, err error) {
	if p.Fixed != nil {
		return p.Fixed, nil
	}
	url := p.url.Eval(r)
	*into, err = parseTarget(url, p.schemes)
	if errors.Is(err, errScheme) {
		return nil, errors.New(`invalid URL prefix in "` + oneLine(url) + `"`)
	} else if err != nil {
		return nil, errors.New(oneLine(err.Error()))
	}
	if strings.HasPrefix(into.URI, "?") {
		into.URI = "/" + into.URI
	}
	reg := registries.Of(r.Scope.Config)
	if !into.hasPort {
		into.upstream = reg.block(into)
	}
	if into.upstream == nil {
		into.upstream = reg.literal[literalKey(into.address)]
	}
	return into, nil
}
