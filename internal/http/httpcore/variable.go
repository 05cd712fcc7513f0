package httpcore

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// Variable defines a $variable. It has one of Get, Append and Prefix, or none
// if it only holds what is stored in it.
type Variable struct {
	// Name is in lower case, without the "$".
	Name string
	// Get returns the value, and whether there is one.
	Get func(r *Request) (string, bool)
	// Append is Get for a value that has to be formatted, so that logs need not allocate.
	Append func(dst []byte, r *Request) ([]byte, bool)
	// Prefix makes Name the start of a family, such as "http_", and is given the rest.
	Prefix func(r *Request, suffix string) (string, bool)
	// Set, if present, receives assignments, as for $args.
	Set func(r *Request, value string)
	// Unset, if present, takes the place of Set for a script's nil.
	Unset func(r *Request)
	// Changeable lets set and ngx.var store a value, which then hides Get.
	Changeable bool
	// Cache keeps the first value for the rest of the request, as map does.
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

	slot int // in the request's store, plus 1; 0 for none
}

// Var is a reference to a variable.
type Var struct {
	def    *Variable
	suffix string
}

type variableTable struct {
	byName   map[string]*Variable
	families []*Variable
	// members are those of a family that have a slot of their own.
	members map[string]*Variable
	slots   int
	// references are resolved after the load, since a variable may be used before it is defined.
	references []reference
}

type reference struct {
	v    *Var
	name string
	pos  nginxconf.Pos
}

func (t *variableTable) add(v Variable) *Variable {
	if t.byName == nil {
		t.byName, t.members = map[string]*Variable{}, map[string]*Variable{}
	}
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

func (t *variableTable) allot(def *Variable) {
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
		t.members[name] = &Variable{Name: name, Get: v.compute, Cache: true}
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

// Var looks a variable up by name, in any case, while requests run.
func (c *Config) Var(name string) (Var, bool) {
	if def := c.variables.byName[name]; def != nil {
		return Var{def: def}, true
	}
	if lower := httphead.Lower(name); lower != name {
		return c.Var(lower)
	}
	v := c.variables.family(name)
	return v, v.def != nil
}

// Define adds a changeable variable to this configuration, as set, map and named captures do.
func (l *Loader) Define(v Variable) (Var, error) {
	t := &l.Config.variables
	v.Name, v.Changeable = httphead.Lower(v.Name), true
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
		v.slot = old.slot
		*old = v
	}
	return Var{def: old}, nil
}

// Var refers to a variable, which must be defined by the end of the load and
// cannot be read before then.
func (l *Loader) Var(name string) *Var {
	ref := reference{v: new(Var), name: name}
	if l.node != nil {
		ref.pos = l.node.Pos
	}
	l.Config.variables.references = append(l.Config.variables.references, ref)
	return ref.v
}

func (l *Loader) resolveVariables() {
	t := &l.Config.variables
	for _, ref := range t.references {
		if v, known := l.Config.Var(ref.name); known {
			*ref.v = t.use(v)
		} else {
			l.fail(&nginxconf.Error{Pos: ref.pos, Message: `unknown "` + httphead.Lower(ref.name) + `" variable`})
		}
	}
	t.references = nil
}

// Name is the variable's name, without the "$".
func (v Var) Name() string { return v.def.Name + v.suffix }

// InFamily reports whether the variable is known only by its prefix, as $http_host is.
func (v Var) InFamily() bool { return v.def.Prefix != nil }

// Changeable reports whether Set and Unset may be called.
func (v Var) Changeable() bool { return v.def.Changeable || v.def.Set != nil }

// variableStore holds a request's assigned and cached values. It is locked only
// once a subrequest, which may run on another goroutine, shares it.
type variableStore struct {
	values []storedValue
	shared bool
	mu     sync.Mutex
}

type storedValue struct {
	text         string
	known, found bool
}

func (s *variableStore) load(slot int) storedValue {
	if s.shared {
		return s.loadShared(slot)
	}
	return s.values[slot-1]
}

func (s *variableStore) loadShared(slot int) storedValue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[slot-1]
}

func (s *variableStore) store(slot int, value storedValue) {
	if s.shared {
		s.storeShared(slot, value)
		return
	}
	s.values[slot-1] = value
}

func (s *variableStore) storeShared(slot int, value storedValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[slot-1] = value
}

// maxVariableDepth stops variables that are defined by each other.
const maxVariableDepth = 100

// Get returns the value, and whether there is one.
func (v Var) Get(r *Request) (string, bool) {
	def := v.def
	if def.slot == 0 {
		return v.compute(r)
	}
	if stored := r.vars.load(def.slot); stored.known {
		return stored.text, stored.found
	}
	if r.variableDepth == maxVariableDepth {
		r.Logf(errlog.Error, `cycle while evaluating variable "%s"`, def.Name)
		return "", false
	}
	r.variableDepth++
	text, found := v.compute(r)
	r.variableDepth--
	if def.Cache {
		r.vars.store(def.slot, storedValue{text, true, found})
	}
	return text, found
}

func (v Var) compute(r *Request) (string, bool) {
	switch def := v.def; {
	case def.Get != nil:
		return def.Get(r)
	case def.Prefix != nil:
		return def.Prefix(r, v.suffix)
	case def.Append != nil:
		text, found := def.Append(r.scratch[:0], r)
		return string(text), found
	}
	return "", false
}

// Append appends the value, and reports whether there is one.
func (v Var) Append(dst []byte, r *Request) ([]byte, bool) {
	if v.def.Append != nil && v.def.slot == 0 {
		return v.def.Append(dst, r)
	}
	text, found := v.Get(r)
	return append(dst, text...), found
}

// Set assigns to a changeable variable.
func (v Var) Set(r *Request, value string) {
	if v.def.Set != nil {
		v.def.Set(r, value)
		return
	}
	r.vars.store(v.def.slot, storedValue{value, true, true})
}

// Unset leaves a changeable variable with no value.
func (v Var) Unset(r *Request) {
	switch {
	case v.def.Unset != nil:
		v.def.Unset(r)
	case v.def.Set != nil:
		v.def.Set(r, "")
	default:
		r.vars.store(v.def.slot, storedValue{known: true})
	}
}

// Forget drops a cached value, so that the next read computes it again.
func (v Var) Forget(r *Request) {
	if v.def.slot != 0 {
		r.vars.store(v.def.slot, storedValue{})
	}
}
