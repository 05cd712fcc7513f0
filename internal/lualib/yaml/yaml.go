// Package yaml is the C module under lyaml: LibYAML's parser and emitter events. go-yaml, which is
// a port of LibYAML, offers only whole documents, so events are made from its trees and back.
package yaml

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"gateway/internal/luart/lval"
)

const (
	maxInput = 16 << 20
	maxDepth = 1000
)

// Open returns the module yaml.
func Open(L *lua.LState) lua.LValue {
	module := lval.Functions{"parser": newParser, "emitter": newEmitter}.Table(L)
	lval.SetString(module, "version", lua.LString("yaml library for Lua 5.1 / 6.2.8"))
	return module
}

type event struct {
	name string
	node *yaml.Node
}

// parser holds the events that are still to come, and then any error. Nothing in it changes in place.
type parser struct {
	events    []event
	documents int
	err       *yaml.LoadError
}

var parserClass = lval.NewClass("yaml parser", func(p *parser, _ func(lua.LValue) lua.LValue) *parser {
	return &parser{p.events, p.documents, p.err}
}, lval.NoValues)

// version12 finds the directive "%YAML 1.2" before a document. LibYAML reads such a document as it
// does one of version 1.1, and go-yaml refuses it.
var version12 = regexp.MustCompile(`(?m)^(\x{feff}?%YAML[ \t]+1\.)2([ \t\r].*)?(\n(?:[ \t\r]*(?:[#%].*)?\n)*---)`)

func newLoader(text string) (*yaml.Loader, error) {
	if len(text) > maxInput {
		return nil, errors.New("the input is larger than 16 MiB")
	}
	if strings.Contains(text, "%YAML") {
		text = version12.ReplaceAllString(text, "${1}1$2$3")
	}
	return yaml.NewLoader(strings.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
}

func parse(text string) *parser {
	p := &parser{events: []event{{"STREAM_START", &yaml.Node{Line: 1, Column: 1}}}}
	loader, err := newLoader(text)
	for err == nil {
		var document yaml.Node
		p.documents++
		err = loader.Load(&document)
		if err == nil {
			p.flatten(&document)
		}
	}
	if err == io.EOF {
		p.events = append(p.events, event{"STREAM_END", &yaml.Node{Line: strings.Count(text, "\n") + 1, Column: 1}})
		return p
	}
	if !errors.As(err, &p.err) {
		p.err = &yaml.LoadError{Message: err.Error()}
	}
	// lyaml reports an error at the place of the last event.
	p.events = append(p.events, event{"DOCUMENT_START", &yaml.Node{Line: p.err.Mark.Line, Column: p.err.Mark.Column}})
	return p
}

var kindNames = map[yaml.Kind]string{
	yaml.DocumentNode: "DOCUMENT", yaml.SequenceNode: "SEQUENCE", yaml.MappingNode: "MAPPING",
	yaml.ScalarNode: "SCALAR", yaml.AliasNode: "ALIAS",
}

func (p *parser) flatten(n *yaml.Node) {
	name := kindNames[n.Kind]
	if n.Kind == yaml.ScalarNode || n.Kind == yaml.AliasNode {
		p.events = append(p.events, event{name, n})
		return
	}
	p.events = append(p.events, event{name + "_START", n})
	for _, inner := range n.Content {
		p.flatten(inner)
	}
	p.events = append(p.events, event{name + "_END", n})
}

func newParser(L *lua.LState) int {
	text, ok := lval.AsString(lval.Arg(L, 1))
	if !ok {
		lval.ArgError(L, 1, "must provide a string argument")
	}
	return lval.Return(L, L.NewClosure(nextEvent, parserClass.New(parse(text), lua.LNil)))
}

func nextEvent(L *lua.LState) int {
	p, _ := parserClass.Of(L.Get(lua.UpvalueIndex(1)))
	if len(p.events) > 0 {
		e := p.events[0]
		p.events = p.events[1:]
		return lval.Return(L, e.table())
	}
	if p.err != nil {
		lval.Raise(L, lua.LString(p.describe()))
	}
	return lval.Return(L, lua.LNil)
}

func (p *parser) describe() string {
	return fmt.Sprintf("%s at document: %d, line: %d, column: %d", p.err.Message, p.documents, p.err.Mark.Line, p.err.Mark.Column)
}

var styles = map[string]yaml.Style{
	"SINGLE_QUOTED": yaml.SingleQuotedStyle, "DOUBLE_QUOTED": yaml.DoubleQuotedStyle,
	"LITERAL": yaml.LiteralStyle, "FOLDED": yaml.FoldedStyle, "FLOW": yaml.FlowStyle,
	"PLAIN": 0, "BLOCK": 0, "ANY": 0,
}

func styleName(n *yaml.Node) string {
	for name, style := range styles {
		if n.Style&style != 0 {
			return name
		}
	}
	if n.Kind == yaml.ScalarNode {
		return "PLAIN"
	}
	return "BLOCK"
}

// table gives an event in lyaml's form. Both of its marks are where the node begins.
func (e event) table() *lua.LTable {
	t, mark, n := lval.NewTable(0, 8), lval.NewTable(0, 2), e.node
	lval.SetString(mark, "line", lval.Int(max(n.Line-1, 0)))
	lval.SetString(mark, "column", lval.Int(max(n.Column-1, 0)))
	lval.SetString(t, "type", lua.LString(e.name))
	lval.SetString(t, "start_mark", mark)
	lval.SetString(t, "end_mark", mark)
	tagged := n.Style&yaml.TaggedStyle != 0
	switch e.name {
	case "STREAM_START":
		lval.SetString(t, "encoding", lua.LString("UTF8"))
		return t
	case "ALIAS":
		lval.SetString(t, "anchor", lua.LString(n.Value))
		return t
	case "SCALAR":
		lval.SetString(t, "value", lua.LString(n.Value))
		lval.SetString(t, "plain_implicit", lval.Bool(n.Style == 0))
		lval.SetString(t, "quoted_implicit", lval.Bool(n.Style != 0 && !tagged))
	case "SEQUENCE_START", "MAPPING_START":
		lval.SetString(t, "implicit", lval.Bool(!tagged))
	default:
		return t
	}
	lval.SetString(t, "style", lua.LString(styleName(n)))
	if n.Anchor != "" {
		lval.SetString(t, "anchor", lua.LString(n.Anchor))
	}
	if tagged {
		lval.SetString(t, "tag", lua.LString(n.LongTag()))
	}
	return t
}
