package httpcore

import (
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// documentRoot is a root or an alias.
type documentRoot struct {
	path *config.Template
	// alias is the location that an alias stands for, or nil for a root.
	alias *Location
	// written is set unless it is the default.
	written bool
}

func setRoot(l *config.Loader, n *nginxconf.Node) (err error) {
	root, text := &ScopeOf(l.Scope).Core.root, n.Args[0]
	other := map[string]string{"root": "alias", "alias": "root"}[n.Name]
	if l.Seen(other) {
		return n.Errorf(`"%s" directive is duplicate, "%s" directive was specified earlier`, n.Name, other)
	}
	for _, name := range []string{"document_root", "realpath_root"} {
		if strings.Contains(text, "$"+name) || strings.Contains(text, "${"+name+"}") {
			return n.Errorf(`the $%s variable cannot be used in the "%s" directive`, name, n.Name)
		}
	}
	root.alias, root.written = nil, n.Pos != nginxconf.Pos{}
	if n.Name == "root" {
		text = strings.TrimSuffix(text, "/")
	} else {
		root.alias = ScopeOf(l.Scope).Location
		if root.alias.Match == MatchNamed {
			return n.Errorf(`the "alias" directive cannot be used inside the named location`)
		}
	}
	root.path, err = l.Template(text)
	return err
}

// DocumentRoot is the absolute root or alias in force.
func (r *Request) DocumentRoot() string {
	root := r.Scope.Core.root
	path := root.path.Eval(r)
	if _, constant := root.path.Constant(); path == "" && constant && root.alias == nil {
		return "" // `root /`
	}
	return r.Scope.Config.Path(path)
}

// RootVaries reports whether the root or alias in force has variables.
func (s *Scope) RootVaries() bool {
	_, constant := s.Core.root.path.Constant()
	return !constant
}

// Alias returns the location whose alias is in force, or nil under a root.
func (s *Scope) Alias() *Location { return s.Core.root.alias }

// NamesFolder reports whether the URI ends with a slash.
func (r *Request) NamesFolder() bool {
	return strings.HasSuffix(r.URI, "/") || r.URI == "" && r.AfterSlash
}

// Filename maps $uri to a file, through root or alias. It logs and fails when
// an alias no longer fits the rewritten URI.
func (r *Request) Filename() (string, bool) {
	alias := r.Scope.Alias()
	switch {
	case alias == nil:
		return r.DocumentRoot() + r.URI, true
	case r.LocationStale:
		r.Logf(errlog.Alert, `"alias" cannot be used in location "%s" where URI was rewritten`, alias.Name)
		return "", false
	case alias.Match != MatchRegex:
		return r.DocumentRoot() + r.URI[min(len(alias.Name), len(r.URI)):], true
	case r.AddURIToAlias:
		return r.DocumentRoot() + r.URI, true
	}
	return r.DocumentRoot(), true
}

func setTypes(l *config.Loader, n *nginxconf.Node) error {
	c := &ScopeOf(l.Scope).Core
	if l.First(n) {
		c.types = map[string]string{}
	}
	for _, entry := range n.Block {
		if entry.HasBlock {
			return entry.Errorf(`unexpected "{"`)
		}
		for _, extension := range entry.Args {
			extension = ascii.Lower(extension)
			if old, ok := c.types[extension]; ok {
				l.Logf(errlog.Warn, entry.Pos, `duplicate extension "%s", content type: "%s", previous content type: "%s"`,
					extension, entry.Name, old)
			}
			c.types[extension] = entry.Name
		}
	}
	return nil
}

var builtinTypes = map[string]string{"html": "text/html", "gif": "image/gif", "jpg": "image/jpeg"}

// SetDefaultType gives the response, unless it has one, the type of the URI's
// extension or else default_type.
func (r *Request) SetDefaultType() {
	if r.Out.ContentType != "" {
		return
	}
	c := &r.Scope.Core
	r.Out.SetType(c.DefaultType)
	dot := strings.LastIndexAny(r.URI, "./")
	if dot < 1 || r.URI[dot] != '.' || r.URI[dot-1] == '/' {
		return
	}
	types := c.types
	if types == nil {
		types = builtinTypes
	}
	if contentType, ok := types[ascii.Lower(r.URI[dot+1:])]; ok {
		r.Out.SetType(contentType)
	}
}
