package lower

import (
	"maps"
	"slices"
)

// noteStart records the statement or condition whose code was emitted from index first on.
func (g *generator) noteStart(first, line int) {
	if g.pc() > first {
		note(g.at.starts, first, line)
	}
}

// Starts has, for each instruction, the line of the statement that begins with it, or 0.
// The conditions of if and elseif count as statements. Like Tree, it parses the function again.
func (c *Chunk) Starts() []int {
	starts := make([]int, len(c.Proto.Code))
	_, at, err := c.Tree()
	if err != nil {
		return starts
	}
	// The tree of a function counts lines from its parameters.
	above := 0
	if c.Proto.LineDefined != 0 {
		above = c.Proto.Constants[len(c.Proto.Constants)-1].(*origin).line - 1
	}
	for index, line := range at.starts {
		starts[index] = above + line
	}
	return starts
}

// Lines lists, in order, the lines on which a statement of c or of a function inside it begins.
func (c *Chunk) Lines() []int {
	lines := map[int]bool{}
	for queue := []*Chunk{c}; len(queue) > 0; queue = append(queue[1:], queue[0].Inner...) {
		for _, line := range queue[0].Starts() {
			lines[line] = true
		}
	}
	delete(lines, 0)
	return slices.Sorted(maps.Keys(lines))
}
