// Package health holds the conditions that scripts add to readiness. It knows
// nothing of Lua or HTTP.
package health

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Limits on what scripts may store. Longer text is cut.
const (
	MaxFailing = 64
	MaxText    = 200
)

// ErrTooMany refuses a condition beyond MaxFailing. The gateway is unready already.
var ErrTooMany = errors.New("too many failing conditions")

// Conditions is a set of named conditions. The zero value has none that fail.
type Conditions struct {
	mu      sync.Mutex
	failing map[string]string
}

// Set records whether a condition holds, and if not, why.
func (c *Conditions) Set(name string, ok bool, reason string) error {
	name = oneLine(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if ok {
		delete(c.failing, name)
		return nil
	}
	if _, known := c.failing[name]; !known && len(c.failing) == MaxFailing {
		return ErrTooMany
	}
	if c.failing == nil {
		c.failing = map[string]string{}
	}
	c.failing[name] = cmp.Or(oneLine(reason), "not ok")
	return nil
}

// Failing returns "name: reason" for each condition that does not hold, by name.
func (c *Conditions) Failing() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.failing)) {
		lines = append(lines, name+": "+c.failing[name])
	}
	return lines
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.Clone(text[:min(len(text), MaxText)]))
}
