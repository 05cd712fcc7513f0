package yaml

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"
	"go.yaml.in/yaml/v4"

	"gateway/internal/luart/lval"
)

// emitter builds each document's tree, and writes it when the document ends.
type emitter struct {
	open      []*yaml.Node // the document, and the collections in it that have not ended
	bareStart bool
	output    []byte
	// size is the length of all the scalars so far.
	size int
	// err stays, since lyaml looks only at the result of its last event.
	err error
}

var emitterClass = lval.NewClass("yaml emitter", func(e *emitter, _ func(lua.LValue) lua.LValue) *emitter {
	twin := &emitter{bareStart: e.bareStart, output: slices.Clone(e.output), size: e.size, err: e.err}
	for _, n := range e.open {
		twin.open = append(twin.open, &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Anchor: n.Anchor, Content: slices.Clone(n.Content)})
	}
	return twin
}, lval.NoValues)

func newEmitter(L *lua.LState) int {
	return lval.Return(L, lval.Functions{"emit": emit}.Table(L, emitterClass.New(new(emitter), lua.LNil)))
}

// emit returns true, with the text at the end of the stream, or false and a message.
func emit(L *lua.LState) int {
	e, _ := emitterClass.Of(L.Get(lua.UpvalueIndex(1)))
	fields := lval.CheckTable(L, 1)
	if len(e.open) > maxDepth {
		// Raised, or a table that contains itself would have lyaml go on.
		lval.Errorf(L, "exceeded max depth of %d", maxDepth)
	}
	if !utf8.ValidString(field(fields, "value")) {
		// Raised, or lyaml would return the message in place of the document.
		lval.Error(L, "a string is not valid UTF-8")
	}
	if e.err == nil {
		e.err = e.take(fields)
	}
	switch {
	case e.err != nil:
		return lval.Return(L, lua.LFalse, lua.LString(e.err.Error()))
	case field(fields, "type") == "STREAM_END":
		return lval.Return(L, lua.LTrue, lua.LString(e.output))
	}
	return lval.Return(L, lua.LTrue)
}

func field(fields *lua.LTable, name string) string {
	text, _ := lval.AsString(lval.GetString(fields, name))
	return text
}

func (e *emitter) take(fields *lua.LTable) error {
	name, implicit := field(fields, "type"), lval.Truthy(lval.GetString(fields, "implicit"))
	style, known := styles[cmp.Or(field(fields, "style"), "ANY")]
	if !known {
		return fmt.Errorf("invalid style '%s'", field(fields, "style"))
	}
	n := &yaml.Node{Style: style, Anchor: field(fields, "anchor"), Tag: field(fields, "tag")}
	if n.Tag != "" {
		n.Style |= yaml.TaggedStyle
	}
	outside := name == "STREAM_START" || name == "STREAM_END" || name == "DOCUMENT_START"
	if outside != (len(e.open) == 0) {
		return fmt.Errorf("unexpected event '%s'", name)
	}
	switch name {
	case "STREAM_START", "STREAM_END":
	case "DOCUMENT_START":
		e.open, e.bareStart = []*yaml.Node{{Kind: yaml.DocumentNode}}, implicit && len(e.output) == 0
	case "SEQUENCE_START":
		n.Kind, e.open = yaml.SequenceNode, append(e.open, n)
	case "MAPPING_START":
		n.Kind, e.open = yaml.MappingNode, append(e.open, n)
	case "SCALAR":
		n.Kind, n.Value = yaml.ScalarNode, field(fields, "value")
		e.size += len(n.Value)
		e.add(n)
	case "ALIAS":
		e.add(&yaml.Node{Kind: yaml.AliasNode, Value: n.Anchor})
	default:
		return e.end(name, implicit)
	}
	return nil
}

func (e *emitter) add(n *yaml.Node) {
	parent := e.open[len(e.open)-1]
	parent.Content = append(parent.Content, n)
}

func (e *emitter) end(name string, implicit bool) error {
	n := e.open[len(e.open)-1]
	e.open = e.open[:len(e.open)-1]
	switch {
	case name != kindNames[n.Kind]+"_END":
		return fmt.Errorf("unexpected event '%s'", name)
	case n.Kind == yaml.MappingNode && len(n.Content)%2 != 0:
		return errors.New("a mapping's last key has no value")
	case n.Kind != yaml.DocumentNode:
		e.add(n)
		return nil
	case len(n.Content) != 1:
		return errors.New("a document must have one node")
	}
	lval.CheckRoom(e.size)
	text, err := yaml.Dump(n, yaml.WithIndent(2), yaml.WithCompactSeqIndent(true), yaml.WithUnicode(true), yaml.WithLineWidth(80),
		yaml.WithExplicitStart(!e.bareStart), yaml.WithExplicitEnd(!implicit))
	if rest, marked := bytes.CutPrefix(text, []byte("---\n")); marked && sharesMarkerLine(n.Content[0]) {
		e.output, text = append(e.output, "--- "...), rest
	}
	e.output = append(e.output, text...)
	return err
}

// sharesMarkerLine reports whether LibYAML begins a document's node on the line of its "---".
func sharesMarkerLine(root *yaml.Node) bool {
	return len(root.Content) == 0 || root.Style&yaml.FlowStyle != 0 || root.Anchor != "" || root.Tag != ""
}
