package harness

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Span is a span as the collector received it.
type Span struct {
	Name, Kind, Trace, ID, Parent, State, Status, Reason string
	// Tenant is the X-Tenant header of its export.
	Tenant               string
	Start, End           uint64
	Attributes, Resource map[string]string
}

// Collector is the OpenTelemetry Collector's OTLP receiver, on an address for each protocol.
type Collector struct {
	*Process
	GRPC, HTTP string
}

var buildCollector = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "test", "collector")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, ".")
	cmd.Dir = filepath.Join(root, "tests", "collector")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building tests/collector: %w\n%s", err, out)
	}
	return path, nil
})

// StartCollector runs a collector, with TLS if it is given the paths of a certificate and its key.
func StartCollector(t testing.TB, keyPair ...string) *Collector {
	t.Helper()
	program, err := buildCollector()
	if err != nil {
		Missing(t, err.Error())
	}
	c := &Collector{GRPC: Addr(Port(t)), HTTP: Addr(Port(t))}
	c.Process = Spawn(t, exec.Command(program, append([]string{c.GRPC, c.HTTP}, keyPair...)...))
	c.WaitOutput("ready")
	return c
}

// Spans returns those received so far.
func (c *Collector) Spans() (spans []Span) {
	for line := range strings.Lines(c.Stdout()) {
		var span Span
		if strings.HasSuffix(line, "\n") {
			must(c.t, json.Unmarshal([]byte(line), &span))
			spans = append(spans, span)
		}
	}
	return spans
}

// Await returns the first span that matches, once there is one.
func (c *Collector) Await(what string, matches func(Span) bool) (found Span) {
	c.t.Helper()
	Eventually(c.t, "the span of "+what, func() bool {
		spans := c.Spans()
		i := slices.IndexFunc(spans, matches)
		if i >= 0 {
			found = spans[i]
		}
		return i >= 0
	})
	return found
}

// Request waits for the span of a request, which comes after all those below it.
func (c *Collector) Request(path string) Span {
	c.t.Helper()
	return c.Await(path, func(s Span) bool { return s.Attributes["http.target"] == path })
}

// Children returns the spans directly below one, in the order of their starts.
func (c *Collector) Children(parent Span) []Span {
	children := slices.DeleteFunc(c.Spans(), func(s Span) bool { return s.Parent != parent.ID || s.Trace != parent.Trace })
	slices.SortStableFunc(children, func(a, b Span) int { return int(int64(a.Start - b.Start)) })
	return children
}

// Outline writes a span and all below it as "name(child, child)", with "!reason" after one that failed.
func (c *Collector) Outline(span Span) string {
	text := span.Name
	if span.Status == "Error" {
		text += "!" + span.Reason
	}
	var below []string
	for _, child := range c.Children(span) {
		below = append(below, c.Outline(child))
	}
	if below != nil {
		text += "(" + strings.Join(below, ", ") + ")"
	}
	return text
}
