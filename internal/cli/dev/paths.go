package dev

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
)

// PathMap redirects the absolute paths of a configuration, longest match first.
type PathMap []redirection

type redirection struct{ from, to string }

// Add takes FROM=TO. TO must exist, and may be relative to the current folder.
func (m *PathMap) Add(text string) error {
	from, to, _ := strings.Cut(text, "=")
	if !filepath.IsAbs(from) || to == "" {
		return errors.New("expected an absolute path and its replacement, such as /etc/nginx=./conf")
	}
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	if _, err := os.Stat(to); err != nil {
		return err
	}
	// Of two equal paths, the later wins.
	*m = slices.Insert(*m, 0, redirection{strings.TrimSuffix(filepath.Clean(from), "/"), strings.TrimSuffix(to, "/")})
	slices.SortStableFunc(*m, func(a, b redirection) int { return len(b.from) - len(a.from) })
	return nil
}

// find returns the redirection for a path, and what follows its FROM.
func (m PathMap) find(path string) (r redirection, rest string, ok bool) {
	for _, r := range m {
		if rest, ok := strings.CutPrefix(path, r.from); ok && filepath.IsAbs(path) && (rest == "" || rest[0] == '/') {
			return r, rest, true
		}
	}
	return r, path, false
}

func (s *Session) mapPath(path string) string {
	r, rest, ok := s.opts.Paths.find(path)
	if !ok {
		return path
	}
	s.terminal.adjusted(r.from + " is read from " + r.to)
	return r.to + rest
}

// mapInclude keeps a folder such as "site [2]" from becoming part of a pattern.
func (s *Session) mapInclude(path string) string {
	mapped := s.mapPath(path)
	if r, rest, ok := s.opts.Paths.find(path); ok && isPattern(path) {
		return strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`).Replace(r.to) + rest
	}
	return mapped
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

// mapArguments redirects a directive's files and Unix sockets. Other arguments
// that start with a slash are URIs.
func (s *Session) mapArguments(n *nginxconf.Node) {
	if i := fileArgument(n); i >= 0 && i < len(n.Args) {
		n.Args[i] = s.mapPath(n.Args[i])
	}
	for i, arg := range n.Args {
		switch before, socket, isSocket := strings.Cut(arg, "unix:"); {
		case n.Name == "lua_package_path":
			n.Args[i] = s.mapPackagePath(arg)
		case n.Name == "if" && i > 0 && slices.Contains([]string{"-f", "-d", "-e", "-x"}, strings.TrimLeft(n.Args[i-1], "(!")):
			path := strings.TrimSuffix(arg, ")")
			n.Args[i] = s.mapPath(path) + arg[len(path):]
		case isSocket && (before == "" || strings.HasSuffix(before, "://")):
			path, _, _ := strings.Cut(socket, ":")
			n.Args[i] = before + "unix:" + s.mapPath(path) + socket[len(path):]
		}
	}
}

// fileArgument returns the index of the argument that is a file or folder to read, or -1.
func fileArgument(n *nginxconf.Node) int {
	switch {
	case n.Name == "set_by_lua_file":
		return 1
	case n.Name == "root", n.Name == "alias", n.Name == "ssl_session_ticket_key":
		return 0
	case hasSuffix(n.Name, "_by_lua_file", "_user_file", "_certificate", "_certificate_key", "_crl"):
		return 0
	}
	return -1
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// mapPackagePath also redirects the folders that ";;" stands for.
func (s *Session) mapPackagePath(path string) string {
	templates := strings.Split(path, ";")
	for i, template := range templates {
		templates[i] = s.mapPath(template)
	}
	var defaults string
	for template := range strings.SplitSeq(luart.DefaultPath, ";") {
		if r, rest, ok := s.opts.Paths.find(template); ok {
			defaults += ";" + r.to + rest
		}
	}
	return strings.Replace(strings.Join(templates, ";"), ";;", defaults+";;", 1)
}
