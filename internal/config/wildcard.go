package config

import "strings"

// HostTable maps lower-case host names, with nginx's wildcards, to values.
type HostTable[V any] struct {
	// leading holds "*.example.com" as ".example.com", and trailing "www.*" as "www.".
	exact, leading, trailing map[string]V
}

func put[V any](table *map[string]V, key string, value V) bool {
	if _, taken := (*table)[key]; taken {
		return false
	}
	if *table == nil {
		*table = map[string]V{}
	}
	(*table)[key] = value
	return true
}

// ValidWildcard reports whether a name has no star but a first or last label.
func ValidWildcard(name string) bool {
	bare, leading := strings.CutPrefix(name, "*.")
	if !leading {
		bare = strings.TrimSuffix(name, ".*")
	}
	return !strings.Contains(bare, "*") && !strings.Contains(name, "..")
}

// AddExact adds a name whose stars and dots mean nothing. It reports false if the name is taken.
func (t *HostTable[V]) AddExact(name string, value V) bool { return put(&t.exact, name, value) }

// Add adds a name, "*.name", ".name" or "name.*". It reports false if that is taken.
func (t *HostTable[V]) Add(name string, value V) bool {
	switch {
	case strings.HasPrefix(name, "*."):
		return put(&t.leading, name[1:], value)
	case strings.HasPrefix(name, "."):
		bare := t.AddExact(name[1:], value)
		return put(&t.leading, name, value) && bare
	case strings.HasSuffix(name, ".*"):
		return put(&t.trailing, name[:len(name)-1], value)
	}
	return t.AddExact(name, value)
}

// Find tries the name itself, then the longest leading wildcard, then the longest trailing one.
func (t *HostTable[V]) Find(host string) (value V, found bool) {
	value, found = t.exact[host]
	for i := 0; !found && i < len(host) && len(t.leading) > 0; i++ {
		if host[i] == '.' {
			value, found = t.leading[host[i:]]
		}
	}
	for i := len(host) - 2; !found && i >= 0 && len(t.trailing) > 0; i-- {
		if host[i] == '.' {
			value, found = t.trailing[host[:i+1]]
		}
	}
	return value, found
}
