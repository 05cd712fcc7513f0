// Package httphead holds the header fields of a request or response, as an
// ordered list that keeps their case and their duplicates. It does no I/O and
// knows no wire format.
package httphead

// Field is one header line.
type Field struct {
	Name, Value string
}

// Fields is a header in wire order. Names compare without regard to ASCII case.
type Fields []Field

// Index returns the position of the first field with that name, or -1.
func (f Fields) Index(name string) int {
	for i := range f {
		if EqualFold(f[i].Name, name) {
			return i
		}
	}
	return -1
}

// Lookup returns the first value of name and whether there is one.
func (f Fields) Lookup(name string) (string, bool) {
	if i := f.Index(name); i >= 0 {
		return f[i].Value, true
	}
	return "", false
}

// Get returns the first value of name, or "".
func (f Fields) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Has reports whether a field has that name.
func (f Fields) Has(name string) bool { return f.Index(name) >= 0 }

// Join returns every value of name, joined by sep, and whether there is one.
func (f Fields) Join(name, sep string) (string, bool) {
	first := f.Index(name)
	if first < 0 {
		return "", false
	}
	var joined []byte
	for _, field := range f[first+1:] {
		if EqualFold(field.Name, name) {
			joined = append(append(joined, sep...), field.Value...)
		}
	}
	return f[first].Value + string(joined), true
}

// Add appends a field.
func (f *Fields) Add(name, value string) { *f = append(*f, Field{name, value}) }

// Set gives name one value, in the place of its first field if it has one.
func (f *Fields) Set(name, value string) {
	i := f.Index(name)
	if i < 0 {
		f.Add(name, value)
		return
	}
	(*f)[i].Value = value
	rest := (*f)[i+1:]
	rest.Del(name)
	*f = (*f)[:i+1+len(rest)]
}

// Del removes every field with that name.
func (f *Fields) Del(name string) {
	first := f.Index(name)
	if first < 0 {
		return
	}
	kept := (*f)[:first]
	for _, field := range (*f)[first+1:] {
		if !EqualFold(field.Name, name) {
			kept = append(kept, field)
		}
	}
	clear((*f)[len(kept):])
	*f = kept
}

// Reset empties the list and keeps its storage.
func (f *Fields) Reset() {
	clear(*f)
	*f = (*f)[:0]
}
