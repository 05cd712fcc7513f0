package rewrite

import (
	"io/fs"
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

// condition tests a request. Its error has been logged.
type condition func(r *httpcore.Request) (bool, error)

func setIf(l *config.Loader, n *conf.Node) error {
	holds, err := parseCondition(l, n)
	if err != nil {
		return err
	}
	kind := conf.LocationIf
	if l.Scope.Kind == conf.Server {
		kind = conf.ServerIf
	}
	var block *httpcore.Scope
	l.Enter(n, kind, func(s *config.Scope) { block = httpcore.ScopeOf(s) })
	Add(l, func(r *httpcore.Request) httpcore.Result {
		switch ok, err := holds(r); {
		case err != nil:
			return httpcore.Status(500)
		case !ok:
			return httpcore.Next
		case kind == conf.LocationIf:
			r.EnterScope(block)
		}
		return key.Of(block.Scope).script.run(r)
	})
	return nil
}

// conditionWords strips the parentheses, which may stand alone or touch a word.
func conditionWords(n *conf.Node) ([]string, error) {
	words := slices.Clone(n.Args)
	var ok bool
	words[0], ok = strings.CutPrefix(words[0], "(")
	if !ok {
		return nil, n.Errorf(`invalid condition "%s"`, words[0])
	}
	last := len(words) - 1
	words[last], ok = strings.CutSuffix(words[last], ")")
	if !ok {
		return nil, n.Errorf(`invalid condition "%s"`, n.Args[last])
	}
	if words[last] == "" {
		words = words[:last]
	}
	if len(words) > 0 && words[0] == "" {
		words = words[1:]
	}
	if len(words) == 0 {
		return nil, n.Errorf(`invalid condition "%s"`, n.Args[last])
	}
	return words, nil
}

func parseCondition(l *config.Loader, n *conf.Node) (condition, error) {
	words, err := conditionWords(n)
	if err != nil {
		return nil, err
	}
	first := words[0]
	if len(first) > 1 && first[0] == '$' && (len(words) == 1 || len(words) == 3) {
		variable := l.Var(first[1:])
		if len(words) == 3 {
			return comparison(l, n, variable, words[1], words[2])
		}
		return func(r *httpcore.Request) (bool, error) {
			value, _ := variable.Get(r)
			return value != "" && value != "0", nil
		}, nil
	}
	operator, negated := strings.CutPrefix(first, "!")
	test := fileTests[operator]
	if test == nil || len(words) != 2 {
		return nil, n.Errorf(`invalid condition "%s"`, first)
	}
	path, err := l.Template(words[1])
	return func(r *httpcore.Request) (bool, error) { return testFile(r, Value(r, path), test) != negated, nil }, err
}

func comparison(l *config.Loader, n *conf.Node, variable *config.Var, operator, operand string) (condition, error) {
	switch bare, negated := strings.CutPrefix(operator, "!"); bare {
	case "=":
		other, err := l.Template(operand)
		return func(r *httpcore.Request) (bool, error) {
			value, _ := variable.Get(r)
			return (value == Value(r, other)) != negated, nil
		}, err
	case "~", "~*":
		pattern, err := l.Regex(operand, bare == "~*")
		return func(r *httpcore.Request) (bool, error) {
			value, _ := variable.Get(r)
			matched, err := match(r, pattern, value)
			return matched != negated, err
		}, err
	}
	return nil, n.Errorf(`unexpected "%s" in condition`, operator)
}

var fileTests = map[string]func(fs.FileMode) bool{
	"-f": fs.FileMode.IsRegular,
	"-d": fs.FileMode.IsDir,
	"-e": func(mode fs.FileMode) bool { return mode.IsRegular() || mode.IsDir() },
	"-x": func(mode fs.FileMode) bool { return mode&0o100 != 0 },
}

func testFile(r *httpcore.Request, path string, test func(fs.FileMode) bool) bool {
	info, err := static.Stat(r, path)
	if err == nil {
		return test(info.Mode())
	}
	if !static.Missing(err) {
		r.Logf(errlog.Crit, `stat() "%s" failed %s`, httphead.EscapeValue(path), errlog.Errno(err))
	}
	return false
}
