// Package nginxconf reads nginx's configuration grammar into a tree, and
// describes directives as table rows. It gives no directive its meaning.
package nginxconf

import (
	"fmt"
	"strconv"
	"strings"
)

// Pos is a place in the configuration. An empty File is the command line's -g.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string {
	if p.File == "" {
		return "command line"
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Node is one directive. Includes are already expanded.
type Node struct {
	Name string
	Args []string
	// Pos is the line of the closing ";" or the opening "{", which is the one nginx reports.
	Pos Pos
	// Lines holds the line on which the name starts, and then each argument.
	Lines []int
	// HasBlock tells an empty block from none. It is also set with Script.
	HasBlock bool
	Block    []*Node
	// End is the line of the block's "}".
	End Pos
	// Script is the text between the braces of a *_by_lua_block. It starts on Pos.Line.
	Script string
}

// Error is a mistake in the configuration, worded as nginx words it.
type Error struct {
	Pos     Pos
	Message string
	// Hint is advice that nginx would not give; it follows nginx's text.
	Hint string
}

func (e *Error) Error() string {
	text := e.Message + " in " + e.Pos.String()
	if e.Hint != "" {
		text += " (" + e.Hint + ")"
	}
	return text
}

// Errorf returns an error at the directive.
func (n *Node) Errorf(format string, args ...any) error {
	return &Error{Pos: n.Pos, Message: fmt.Sprintf(format, args...)}
}

// Fails returns nginx's `"name" directive <problem>`, as for "is duplicate" or "invalid value".
func (n *Node) Fails(problem string) error {
	return n.Errorf(`"%s" directive %s`, n.Name, problem)
}

// BadParameter returns nginx's error for an argument that it does not know.
func (n *Node) BadParameter(arg string) error { return n.Errorf(`invalid parameter "%s"`, arg) }

// Context is a set of the blocks that a directive may stand in.
type Context uint16

// The contexts.
const (
	Main Context = 1 << iota
	Events
	HTTP
	Server
	Location
	ServerIf
	LocationIf
	LimitExcept
	Upstream
	Stream
	StreamServer
	StreamUpstream

	// AnyHTTP is http, server and location.
	AnyHTTP = HTTP | Server | Location
)

func (c Context) String() string {
	var names []string
	for i, name := range [...]string{
		"main", "events", "http", "server", "location", "if in server", "if in location", "limit_except", "upstream",
		"stream", "server in stream", "upstream in stream",
	} {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Arity is the number of arguments that a directive takes.
type Arity struct{ Min, Max int }

// Takes is exactly n arguments.
func Takes(n int) Arity { return Arity{n, n} }

// Between is from low to high arguments.
func Between(low, high int) Arity { return Arity{low, high} }

// AtLeast is n arguments or more.
func AtLeast(n int) Arity { return Arity{n, 1 << 30} }

// Support says how much of nginx's behaviour a directive or function has here.
type Support uint8

// The levels of support.
const (
	// Full behaves as in nginx.
	Full Support = iota
	// Partial works within what its note says.
	Partial
	// Unhonoured is tuning that cannot be followed. It loads with one notice, and is listed as partial.
	Unhonoured
	// NoEffect has nothing observable to do, and is accepted in silence.
	NoEffect
	// Refused fails the load, with its note as the reason.
	Refused
	// Extension does not exist in nginx.
	Extension
)

// Directive is one row of a module's table. S is what the dispatcher hands to setters.
type Directive[S any] struct {
	Name string
	In   Context
	Args Arity
	// Block is set if the directive takes a block, of directives or of Lua.
	Block bool
	// Repeat allows the directive more than once in a block; otherwise it "is duplicate".
	Repeat bool
	// Default holds arguments, split at spaces, that Set is given before the file is read.
	Default string
	// Set applies the directive. It may be nil where there is nothing to apply.
	Set     func(S, *Node) error
	Support Support
	Note    string
}
