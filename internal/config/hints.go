package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// maxFailures bounds the mistakes that one load reports, as of a file that is no configuration.
const maxFailures = 500

// rowsNamed returns a name's rows. A row named like "fastcgi_*" stands for every
// name with that start that has none of its own.
func (l *Loader) rowsNamed(name string) []*Directive {
	rows := l.rows[name]
	for stem := name; len(rows) == 0 && strings.Contains(stem, "_"); {
		stem = stem[:strings.LastIndexByte(stem, '_')]
		rows = l.rows[stem+"_*"]
	}
	return rows
}

// explain adds the likely cause to the outcome of applying n. A directive that
// swallowed the next one without complaint, as server_name does, gets a warning.
func (l *Loader) explain(n *nginxconf.Node, err error) error {
	hint := n.RunOn(func(word string) bool { return fits(l.rows[word], l.Scope.Kind) })
	if err == nil {
		if hint != "" {
			l.Config.Log.Logf(errlog.Warn, `"%s" directive takes another directive as arguments in %s (%s)`, n.Name, n.Pos, hint)
		}
		return nil
	}
	switch rows := l.rowsNamed(n.Name); {
	case len(rows) == 0:
		if name := nginxconf.Closest(n.Name, l.supportedNames); name != "" {
			hint = fmt.Sprintf(`did you mean "%s"?`, name)
		}
	case !fits(rows, l.Scope.Kind):
		var allowed nginxconf.Context
		for _, row := range rows {
			allowed |= row.In
		}
		hint = "it belongs in: " + allowed.String()
	case hint == "" && len(n.Args) > 0:
		// A word on a line of its own is suspect even if it is no directive.
		if strings.Contains(err.Error(), "invalid number of arguments") || n.HasBlock && !rows[0].Block {
			hint = n.RunOn(func(string) bool { return true })
		}
	}
	placed, ok := errors.AsType[*nginxconf.Error](err)
	if !ok {
		placed = &nginxconf.Error{Pos: n.Pos, Message: err.Error()}
	}
	if hint == "" || placed.Pos != n.Pos {
		return err
	}
	placed.Hint = cmp.Or(placed.Hint, hint)
	return placed
}

func fits(rows []*Directive, kind nginxconf.Context) bool {
	return slices.ContainsFunc(rows, func(row *Directive) bool { return row.In&kind != 0 })
}

func (l *Loader) supportedNames(yield func(string) bool) {
	for name, rows := range l.rows {
		if rows[0].Support != nginxconf.Refused && !yield(name) {
			return
		}
	}
}

// failure joins the mistakes in the order of the files, not that of the load.
func (l *Loader) failure(tree []*nginxconf.Node) error {
	order := map[nginxconf.Pos]int{}
	nginxconf.Walk(tree, func(n *nginxconf.Node) { order[n.Pos] = cmp.Or(order[n.Pos], len(order)+1) })
	rank := func(err error) int {
		if placed, ok := errors.AsType[*nginxconf.Error](err); ok && order[placed.Pos] > 0 {
			return order[placed.Pos]
		}
		return len(order) + 1
	}
	slices.SortStableFunc(l.failures, func(a, b error) int { return rank(a) - rank(b) })
	if len(l.failures) >= maxFailures {
		return errors.Join(append(l.failures, fmt.Errorf("stopped after %d mistakes", maxFailures))...)
	}
	return errors.Join(l.failures...)
}
