package httpcore

import (
	"cmp"
	"slices"
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
)

// Match is how a location is compared with a URI.
type Match uint8

// The kinds of location.
const (
	MatchPrefix Match = iota
	MatchExact
	MatchRegex
	MatchNamed
)

// Location is a location block.
type Location struct {
	// Name is the prefix, path, pattern or "@name".
	Name  string
	Match Match
	Scope *Scope
	// AutoRedirect sends "/a" to "/a/" with a 301, when Name is "/a/". The setter
	// of proxy_pass and its like turns it on.
	AutoRedirect bool

	stopsRegex bool // ^~
	regex      *config.Regex
	// except is the limit_except block, for the methods that are not in allowed.
	except  *Scope
	allowed []string
}

// locationTable holds the locations directly inside one block. A lookup costs a
// map probe for each distinct prefix length, however many locations there are.
type locationTable struct {
	exact, prefix, named, redirects map[string]*Location
	lengths                         []int // of the prefixes, longest first
	regexes                         []*Location
}

func parseLocation(l *config.Loader, n *nginxconf.Node) (loc *Location, err error) {
	modifier, name := "", n.Args[0]
	if len(n.Args) == 2 {
		modifier, name = n.Args[0], n.Args[1]
	} else {
		for _, m := range []string{"=", "^~", "~*", "~"} {
			if rest, ok := strings.CutPrefix(name, m); ok {
				modifier, name = m, rest
				break
			}
		}
	}
	loc = &Location{Name: name, stopsRegex: modifier == "^~"}
	switch modifier {
	case "=":
		loc.Match = MatchExact
	case "~", "~*":
		loc.Match = MatchRegex
		loc.regex, err = l.Regex(name, modifier == "~*")
	case "^~":
	case "":
		if strings.HasPrefix(name, "@") {
			loc.Match = MatchNamed
		}
	default:
		err = n.Errorf(`invalid location modifier "%s"`, modifier)
	}
	return loc, err
}

func checkNesting(n *nginxconf.Node, loc, outer *Location) error {
	switch {
	case outer == nil:
	case outer.Match == MatchExact:
		return n.Errorf(`location "%s" cannot be inside the exact location "%s"`, loc.Name, outer.Name)
	case outer.Match == MatchNamed:
		return n.Errorf(`location "%s" cannot be inside the named location "%s"`, loc.Name, outer.Name)
	case loc.Match == MatchNamed:
		return n.Errorf(`named location "%s" can be on the server level only`, loc.Name)
	case loc.Match != MatchRegex && !strings.HasPrefix(loc.Name, outer.Name):
		return n.Errorf(`location "%s" is outside location "%s"`, loc.Name, outer.Name)
	}
	return nil
}

func setLocation(l *config.Loader, n *nginxconf.Node) error {
	loc, err := parseLocation(l, n)
	if err != nil {
		return err
	}
	if err := checkNesting(n, loc, ScopeOf(l.Scope).Location); err != nil {
		return err
	}
	outer := ScopeOf(l.Scope)
	l.Enter(n, nginxconf.Location, func(s *config.Scope) {
		loc.Scope = ScopeOf(s)
		loc.Scope.Location = loc
	})
	if outer.locations == nil {
		outer.locations = &locationTable{
			exact: map[string]*Location{}, prefix: map[string]*Location{},
			named: map[string]*Location{}, redirects: map[string]*Location{},
		}
	}
	t := outer.locations
	byName := t.prefix
	switch loc.Match {
	case MatchRegex:
		t.regexes = append(t.regexes, loc)
		return nil
	case MatchNamed:
		if t.named[loc.Name] == nil {
			t.named[loc.Name] = loc
		}
		return nil
	case MatchExact:
		byName = t.exact
	case MatchPrefix:
	}
	if byName[loc.Name] != nil {
		return n.Errorf(`duplicate location "%s"`, loc.Name)
	}
	byName[loc.Name] = loc
	return nil
}

func (t *locationTable) index() {
	for name := range t.prefix {
		t.lengths = append(t.lengths, len(name))
	}
	slices.Sort(t.lengths)
	t.lengths = slices.Compact(t.lengths)
	slices.Reverse(t.lengths)
	for _, byName := range []map[string]*Location{t.prefix, t.exact} {
		for name, loc := range byName {
			if bare, ok := strings.CutSuffix(name, "/"); ok && loc.AutoRedirect && t.prefix[bare] == nil {
				t.redirects[bare] = cmp.Or(t.exact[name], loc) // an exact twin's settings apply
			}
		}
	}
}

type found uint8

const (
	foundSoFar found = iota // at most a prefix, which a regex may still beat
	foundFinal
	foundRedirect
	foundError
)

// findLocation moves r.Scope down to the best match among its locations.
func (r *Request) findLocation() found {
	t := r.Scope.locations
	if t == nil {
		return foundSoFar
	}
	if loc := t.exact[r.URI]; loc != nil {
		r.Scope = loc.Scope
		return foundFinal
	}
	if loc := t.redirects[r.URI]; loc != nil {
		r.Scope = loc.Scope
		return foundRedirect
	}
	for _, length := range t.lengths {
		if length > len(r.URI) {
			continue
		}
		if loc := t.prefix[r.URI[:length]]; loc != nil {
			r.Scope = loc.Scope
			if nested := r.findLocation(); nested != foundSoFar || loc.stopsRegex {
				return nested
			}
			break
		}
	}
	for _, loc := range t.regexes {
		matched, err := loc.regex.Exec(r, r.URI)
		if err != nil {
			return foundError
		}
		if matched {
			r.Scope = loc.Scope
			if r.findLocation() == foundError {
				return foundError
			}
			return foundFinal
		}
	}
	return foundSoFar
}

func setLimitExcept(l *config.Loader, n *nginxconf.Node) error {
	loc := ScopeOf(l.Scope).Location
	known := strings.Fields("GET HEAD POST PUT DELETE MKCOL COPY MOVE OPTIONS PROPFIND PROPPATCH LOCK UNLOCK PATCH")
	for _, arg := range n.Args {
		method := strings.ToUpper(arg)
		if !slices.Contains(known, method) {
			return n.Errorf(`invalid method "%s"`, arg)
		}
		loc.allowed = append(loc.allowed, method)
		if method == "GET" {
			loc.allowed = append(loc.allowed, "HEAD")
		}
	}
	l.Enter(n, nginxconf.LimitExcept, func(s *config.Scope) { loc.except = ScopeOf(s) })
	return nil
}

// EnterScope makes s the block in force, as when an if's condition holds.
func (r *Request) EnterScope(s *Scope) {
	if loc := s.Location; loc != nil && loc.except != nil && !slices.Contains(loc.allowed, r.Method) {
		s = loc.except // even from an if, which in nginx can slip past the guard
	}
	r.Scope = s
	if s.Content != nil || s.Kind != nginxconf.LocationIf {
		r.content = s.Content
	}
	if c := &s.Core; r.KeepAlive && (c.KeepAliveTimeout == 0 || r.Sequence >= c.KeepAliveRequests ||
		r.Start.Sub(r.Conn.Start) > c.KeepAliveTime || c.quirks.forbidsKeepAlive(r)) {
		r.KeepAlive = false
	}
}
