package config

import (
	"fmt"
	"slices"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/ascii"
)

// Variable defines a $variable. It has one of Get, Append and Prefix, or none
// if it only holds what is stored in it. S is the session type of the protocol
// that it is for, or Session itself if it suits any.
type Variable[S Session] struct {
	// Name is in lower case, without the "$".
	Name string
	// Get returns the value, and whether there is one.
	Get func(s S) (string, bool)
	// Append is Get for a value that has to be formatted, so that logs need not allocate.
	Append func(dst []byte, s S) ([]byte, bool)
	// Prefix makes Name the start of a family, such as "http_", and is given the rest.
	Prefix func(s S, suffix string) (string, bool)
	// Set, if present, receives assignments, as for $args.
	Set func(s S, value string)
	// Unset, if present, takes the place of Set for a script's nil.
	Unset func(s S)
	// Changeable lets set and ngx.var store a value, which then hides Get.
	Changeable bool
	// Cache keeps the first value for the rest of the session.
	Cache bool
	// CacheIfUsed is Cache from when the configuration refers to the variable, or
	// to that member of the family. It is for what nginx caches and can change.
	CacheIfUsed bool
	// Listed are the members of a family whose cached value scripts see too. They
	// read any other member afresh, since nginx does not find it by name.
	Listed []string
	// Weak yields to any other definition of the name, or to a family that has
	// it. The set directive defines its variables this way.
	Weak bool

	slot int // in the session's store, plus 1; 0 for none
}

// Variables is a module's list of variables.
type Variables[S Session] []Variable[S]

// VariableList is a Variables of any session type.
type VariableList interface{ All() []Variable[Session] }

// All returns the variables as a table holds them. A protocol's table is read
// only by its own sessions, so the assertions hold.
func (list Variables[S]) All() (all []Variable[Session]) {
	for _, v := range list {
		def := Variable[Session]{
			Name: v.Name, Changeable: v.Changeable, Cache: v.Cache, CacheIfUsed: v.CacheIfUsed, Listed: v.Listed, Weak: v.Weak,
		}
		if get := v.Get; get != nil {
			def.Get = func(s Session) (string, bool) { return get(s.(S)) }
		}
		if format := v.Append; format != nil {
			def.Append = func(dst []byte, s Session) ([]byte, bool) { return format(dst, s.(S)) }
		}
		if prefix := v.Prefix; prefix != nil {
			def.Prefix = func(s Session, suffix string) (string, bool) { return prefix(s.(S), suffix) }
		}
		if set := v.Set; set != nil {
			def.Set = func(s Session, value string) { set(s.(S), value) }
		}
		if unset := v.Unset; unset != nil {
			def.Unset = func(s Session) { unset(s.(S)) }
		}
		all = append(all, def)
	}
	return all
}

// Var is a reference to a variable.
type Var struct {
	def    *Variable[Session]
	suffix string
}

// variableTable holds the variables of one protocol.
type variableTable struct {
	byName   map[string]*Variable[Session]
	families []*Variable[Session]
	// members are those of a family that have a slot of their own.
	members map[string]*Variable[Session]
	slots   int
}

type reference struct {
	table *variableTable
	v     *Var
	name  string
	pos   nginxconf.Pos
}

func (l *Loader) table(protocol nginxconf.Context) *variableTable {
	if l.tables[protocol] == nil {
		l.tables[protocol] = &variableTable{byName: map[string]*Variable[Session]{}, members: map[string]*Variable[Session]{}}
	}
	return l.tables[protocol]
}

func (t *variableTable) add(v Variable[Session]) *Variable[Session] {
	if v.Set == nil && (v.Changeable || v.Cache) {
		t.allot(&v)
	}
	if v.Prefix != nil {
		t.families = append(t.families, &v)
	} else {
		t.byName[v.Name] = &v
	}
	return &v
}

func (t *variableTable) allot(def *Variable[Session]) {
	if def.slot == 0 {
		t.slots++
		def.slot = t.slots
	}
}

// use returns the reference through which the configuration reads v.
func (t *variableTable) use(v Var) Var {
	if !v.def.CacheIfUsed {
		return v
	}
	if !v.InFamily() {
		v.def.Cache = true
		t.allot(v.def)
		return v
	}
	name := v.Name()
	if t.members[name] == nil {
		t.members[name] = &Variable[Session]{Name: name, Get: v.compute, Cache: true}
		t.allot(t.members[name])
		if slices.Contains(v.def.Listed, v.suffix) {
			t.byName[name] = t.members[name]
		}
	}
	return Var{def: t.members[name]}
}

func (t *variableTable) family(name string) (best Var) {
	for _, def := range t.families {
		if suffix, ok := strings.CutPrefix(name, def.Name); ok && (best.def == nil || len(suffix) < len(best.suffix)) {
			best = Var{def, suffix}
		}
	}
	return best
}

// Var looks a variable of the block's protocol up by name, in any case, while sessions run.
func (s *Scope) Var(name string) (Var, bool) { return s.variables.find(name) }

func (t *variableTable) find(name string) (Var, bool) {
	if def := t.byName[name]; def != nil {
		return Var{def: def}, true
	}
	if lower := ascii.Lower(name); lower != name {
		return t.find(lower)
	}
	v := t.family(name)
	return v, v.def != nil
}

// Define adds a changeable variable to the protocol in hand, as set, map and named captures do.
func (l *Loader) Define(v Variable[Session]) (Var, error) {
	t := l.variables
	v.Name, v.Changeable = ascii.Lower(v.Name), true
	old := t.byName[v.Name]
	switch {
	case v.Name == "":
		return Var{}, fmt.Errorf(`invalid variable name "$"`)
	case old == nil:
		if family := t.family(v.Name); v.Weak && family.def != nil {
			v.Get, v.Cache = family.Get, family.def.CacheIfUsed
		}
		return Var{def: t.add(v)}, nil
	case !old.Changeable && old.Set == nil:
		return Var{}, fmt.Errorf(`the duplicate "%s" variable`, v.Name)
	case !v.Weak && old.Set == nil:
		v.slot, v.Cache = old.slot, v.Cache || v.CacheIfUsed
		*old = v
	case old.Set == nil:
		old.Cache = old.Cache || old.CacheIfUsed // to assign to a variable is to use it
	}
	return Var{def: old}, nil
}

// Var refers to a variable, which must be defined by the end of the load and
// cannot be read before then.
func (l *Loader) Var(name string) *Var {
	ref := reference{table: l.variables, v: new(Var), name: name}
	if l.node != nil {
		ref.pos = l.node.Pos
	}
	l.references = append(l.references, ref)
	return ref.v
}

func (l *Loader) resolveVariables() {
	for _, ref := range l.references {
		if v, known := ref.table.find(ref.name); known {
			*ref.v = ref.table.use(v)
		} else {
			l.fail(&nginxconf.Error{Pos: ref.pos, Message: `unknown "` + ascii.Lower(ref.name) + `" variable`})
		}
	}
	l.references = nil
}

// Name is the variable's name, without the "$".
func (v Var) Name() string { return v.def.Name + v.suffix }

// InFamily reports whether the variable is known only by its prefix, as $http_host is.
func (v Var) InFamily() bool { return v.def.Prefix != nil }

// Changeable reports whether Set and Unset may be called.
func (v Var) Changeable() bool { return v.def.Changeable || v.def.Set != nil }
