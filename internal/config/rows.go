package config

import (
	"time"

	"gateway/internal/config/nginxconf"
)

// Rows builds the rows of one-argument directives that set a field of T.
// Each takes the name, the contexts, the default ("" for none) and the field.
type Rows[T any] func(*Scope) *T

func row[T, V any](of Rows[T], name string, in nginxconf.Context, def string, field func(*T) *V,
	parse func(*Loader, *nginxconf.Node) (V, error),
) Directive {
	return Directive{
		Name: name, In: in, Args: nginxconf.Takes(1), Default: def,
		Set: func(l *Loader, n *nginxconf.Node) (err error) {
			*field(of(l.Scope)), err = parse(l, n)
			return err
		},
	}
}

// Flag is an on or off directive.
func (of Rows[T]) Flag(name string, in nginxconf.Context, def string, field func(*T) *bool) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (bool, error) { return n.Flag(0) })
}

// Number is a count.
func (of Rows[T]) Number(name string, in nginxconf.Context, def string, field func(*T) *int) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (int, error) { return n.Number(0) })
}

// Size is a number of bytes.
func (of Rows[T]) Size(name string, in nginxconf.Context, def string, field func(*T) *int64) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (int64, error) { return n.Size(0) })
}

// Duration is a time.
func (of Rows[T]) Duration(name string, in nginxconf.Context, def string, field func(*T) *time.Duration) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (time.Duration, error) { return n.Duration(0) })
}

// Text is any string.
func (of Rows[T]) Text(name string, in nginxconf.Context, def string, field func(*T) *string) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (string, error) { return n.Args[0], nil })
}

// Template is a string with variables.
func (of Rows[T]) Template(name string, in nginxconf.Context, def string, field func(*T) **Template) Directive {
	return row(of, name, in, def, field, func(l *Loader, n *nginxconf.Node) (*Template, error) { return l.Template(n.Args[0]) })
}

// Choice is one of words, stored as its position.
func (of Rows[T]) Choice(name string, in nginxconf.Context, def string, field func(*T) *int, words ...string) Directive {
	return row(of, name, in, def, field, func(_ *Loader, n *nginxconf.Node) (int, error) { return n.Choice(0, words...) })
}

// NoEffect is the row of a directive with nothing observable to do here.
func NoEffect(name string, in nginxconf.Context, args nginxconf.Arity) Directive {
	return Directive{Name: name, In: in, Args: args, Support: nginxconf.NoEffect}
}

// Unhonoured is the row of a tuning directive that loads with one notice, which gives why.
func Unhonoured(name string, in nginxconf.Context, args nginxconf.Arity, why string) Directive {
	return Directive{Name: name, In: in, Args: args, Support: nginxconf.Unhonoured, Note: why}
}

// Refused is the row of a directive that fails the load, and gives why.
func Refused(name string, in nginxconf.Context, why string) Directive {
	return Directive{Name: name, In: in, Args: nginxconf.AtLeast(0), Support: nginxconf.Refused, Note: why}
}

// Noted returns the row with a level of support and a note for the docs.
func Noted(d Directive, support nginxconf.Support, note string) Directive {
	d.Support, d.Note = support, note
	return d
}
