package yaml

import (
	"slices"
	"testing"
)

// outline leaves out what an emitter may choose, such as styles.
func outline(p *parser) (events []string) {
	for _, e := range p.events {
		events = append(events, e.name+" "+e.node.Value)
	}
	return events
}

// FuzzRewrite requires that what was parsed and emitted parses to the same events.
func FuzzRewrite(f *testing.F) {
	f.Add("%YAML 1.2\n---\na: &x [1, 'b', {c: \"\\n\"}]\nd: *x\n--- !t |\n text\n")
	f.Add("- ? a\n  : >-\n    b\n\n    c\n- [")
	f.Fuzz(func(t *testing.T, text string) {
		p, e := parse(text), new(emitter)
		if p.err != nil {
			return
		}
		for _, event := range p.events {
			if e.take(event.table()) != nil {
				return
			}
		}
		if again := parse(string(e.output)); again.err != nil || !slices.Equal(outline(again), outline(p)) {
			t.Errorf("%q became %q: %v", text, e.output, again.err)
		}
	})
}
