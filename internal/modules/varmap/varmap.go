// Package varmap is ngx_http_map_module: variables whose value is looked up by
// another's. It adds no handler; a map costs nothing until it is read.
package varmap

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/ascii"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "map", Directives: []config.Directive{
		{Name: "map", In: conf.HTTP | conf.Stream, Args: conf.Takes(2), Block: true, Repeat: true, Set: setMap},
		config.NoEffect("map_hash_max_size", conf.HTTP|conf.Stream, conf.Takes(1)),
		config.NoEffect("map_hash_bucket_size", conf.HTTP|conf.Stream, conf.Takes(1)),
	}}
}

type table struct {
	source, fallback    *config.Template
	names               config.HostTable[*config.Template]
	patterns            []pattern
	hostnames, volatile bool
}

type pattern struct {
	regex *config.Regex
	value *config.Template
}

func setMap(l *config.Loader, n *conf.Node) (err error) {
	t := new(table)
	t.source, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	for _, entry := range n.Block {
		if err := t.add(l, entry); err != nil {
			return err
		}
	}
	return l.DefineComputed(n, n.Args[1], !t.volatile, t.lookup)
}

func (t *table) add(l *config.Loader, entry *conf.Node) error {
	switch {
	case entry.HasBlock:
		return entry.Errorf(`unexpected "{"`)
	case entry.Name == "hostnames" && len(entry.Args) == 0:
		t.hostnames = true
		return nil
	case entry.Name == "volatile" && len(entry.Args) == 0:
		t.volatile = true
		return nil
	case len(entry.Args) != 1:
		return entry.Errorf("invalid number of the map parameters")
	}
	value, err := l.Template(entry.Args[0])
	if err != nil {
		return entry.Errorf("%v", err)
	}
	if source, isRegex := strings.CutPrefix(entry.Name, "~"); isRegex {
		regex, err := l.Regex(strings.CutPrefix(source, "*"))
		if err != nil {
			return entry.Errorf("%v", err)
		}
		t.patterns = append(t.patterns, pattern{regex, value})
		return nil
	}
	switch name := ascii.Lower(strings.TrimPrefix(entry.Name, `\`)); {
	case entry.Name == "default" && t.fallback != nil:
		return entry.Errorf("duplicate default map parameter")
	case entry.Name == "default":
		t.fallback = value
	case t.hostnames && !config.ValidWildcard(name):
		return entry.Errorf(`invalid hostname or wildcard "%s"`, name)
	case t.hostnames && !t.names.Add(name, value), !t.hostnames && !t.names.AddExact(name, value):
		return entry.Errorf(`conflicting parameter "%s"`, name)
	}
	return nil
}

func (t *table) lookup(s config.Session) string {
	key := t.source.Eval(s)
	if t.hostnames {
		key = strings.TrimSuffix(key, ".")
	}
	if value, ok := t.names.Find(ascii.Lower(key)); ok {
		return value.Eval(s)
	}
	for i := 0; i < len(t.patterns) && key != ""; i++ {
		matched, err := t.patterns[i].regex.Exec(s, key)
		if matched {
			return t.patterns[i].value.Eval(s)
		}
		if err != nil {
			break
		}
	}
	if t.fallback == nil {
		return ""
	}
	return t.fallback.Eval(s)
}
