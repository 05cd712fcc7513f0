package nginxconf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gateway/internal/sys/errlog"
)

// Limits on a configuration. Each inclusion of a file counts again.
const (
	MaxDepth    = 100 // blocks and includes, inside one another
	MaxIncludes = 200_000
	MaxBytes    = 64 << 20
)

// Files is where a configuration is read from. A hostio.Host is one.
type Files interface {
	ReadFile(path string) ([]byte, error)
	// Glob returns the sorted paths that match a shell pattern.
	Glob(pattern string) ([]string, error)
}

// Source names a configuration.
type Source struct {
	Files Files
	// Path is the main file. Relative includes start from its folder.
	Path string
	// Globals is the text of -g, which comes before the file.
	Globals string
	// MapPath, if set, redirects each absolute path or pattern before it is included.
	MapPath func(path string) string
}

// File is a file as it was read.
type File struct{ Path, Text string }

// Tree is a parsed configuration.
type Tree struct {
	Nodes []*Node
	// Files lists each file once, in the order of first use.
	Files []File
	// Includes lists the paths and patterns that were asked for, found or not.
	Includes []string
}

// Load parses a configuration. With an error, the tree still lists the files
// and includes that were reached, so that a watcher can wait for the repair.
func Load(source Source) (*Tree, error) {
	p := &parser{Source: source, texts: map[string]string{}, asked: map[string]bool{}}
	err := p.block(&scanner{text: source.Globals, line: 1}, &p.tree.Nodes, nil)
	if err == nil {
		err = p.file(source.Path, &p.tree.Nodes, nil)
	}
	if err != nil {
		p.tree.Nodes = nil
	}
	return &p.tree, err
}

// Parse parses a text that includes nothing, as if it were the named file.
func Parse(file, text string) ([]*Node, error) {
	tree, err := Load(Source{Files: MemoryFiles{file: text}, Path: file})
	return tree.Nodes, err
}

// Walk calls visit for every node, each before those in its block.
func Walk(nodes []*Node, visit func(*Node)) {
	for _, n := range nodes {
		visit(n)
		Walk(n.Block, visit)
	}
}

type parser struct {
	Source
	tree  Tree
	texts map[string]string // tidied, by path
	asked map[string]bool
	open  []string // the chain of includes being read

	depth, includes, bytes int
}

// file appends a file's directives to into. The include that names it is from,
// which is nil for the main file.
func (p *parser) file(path string, into *[]*Node, from *Node) error {
	fail := fmt.Errorf
	if from != nil {
		fail = from.Errorf
	}
	if i := slices.Index(p.open, path); i >= 0 {
		return fail(`include cycle: "%s" includes "%s"`, strings.Join(p.open[i:], `" includes "`), path)
	}
	text, known := p.texts[path]
	if !known {
		data, err := p.Files.ReadFile(path)
		if err != nil {
			return fail(`open() "%s" failed %s`, path, errlog.Errno(err))
		}
		raw := string(data)
		p.tree.Files = append(p.tree.Files, File{path, raw})
		text = tidy(raw)
		p.texts[path] = text
	}
	p.bytes += len(text)
	if p.bytes > MaxBytes {
		return fail(`"%s" makes the configuration larger than %d MiB`, path, MaxBytes>>20)
	}
	p.includes++
	if p.includes > MaxIncludes {
		return fail("more than %d files are included", MaxIncludes)
	}
	p.open = append(p.open, path)
	defer func() { p.open = p.open[:len(p.open)-1] }()
	return p.block(&scanner{file: path, text: text, line: 1}, into, nil)
}

// block appends directives to into, up to the "}" of owner, or to the end of the
// text if there is no owner.
func (p *parser) block(s *scanner, into *[]*Node, owner *Node) error {
	p.depth++
	defer func() { p.depth-- }()
	for {
		st, err := s.statement()
		switch {
		case err != nil:
			return err
		case s.file == "" && (st.end == '{' || st.end == '}'):
			return s.fail("block directives are not supported in -g option", "")
		case st.end == endOfFile && owner != nil:
			return s.fail(`unexpected end of file, expecting "}"`,
				fmt.Sprintf("%.40q on line %d is still open", owner.Name, owner.Pos.Line))
		case st.end == endOfFile:
			return nil
		case st.end == '}' && owner == nil:
			return s.fail(`unexpected "}"`, "")
		case st.end == '}':
			owner.End = s.pos()
			return nil
		}
		n := &Node{Name: st.words[0], Args: st.words[1:], Pos: s.pos(), Lines: st.lines, HasBlock: st.end == '{'}
		switch {
		case p.depth > MaxDepth:
			return n.Errorf("blocks and includes are nested more than %d deep", MaxDepth)
		case n.Name == "include":
			err = p.include(n, into)
		case n.HasBlock && st.opensScript():
			n.Script, err = s.script()
			n.End = s.pos()
		case n.HasBlock:
			err = p.block(s, &n.Block, n)
		}
		if err != nil {
			return err
		}
		if n.Name != "include" {
			*into = append(*into, n)
		}
	}
}

func (p *parser) include(n *Node, into *[]*Node) error {
	runOn := n.RunOn(func(string) bool { return len(n.Args) > 1 })
	if n.HasBlock {
		return &Error{Pos: n.Pos, Message: `directive "include" is not terminated by ";"`, Hint: runOn}
	}
	if len(n.Args) != 1 {
		return &Error{Pos: n.Pos, Message: `invalid number of arguments in "include" directive`, Hint: runOn}
	}
	path := n.Args[0]
	isPattern := strings.ContainsAny(path, "*?[")
	if !filepath.IsAbs(path) {
		// Not filepath.Join: "link/.." is for the kernel to resolve.
		dir, _ := filepath.Split(p.Path)
		if isPattern {
			dir = quoteGlob(dir)
		}
		path = dir + path
	} else if p.MapPath != nil {
		path = p.MapPath(path)
	}
	if !p.asked[path] {
		p.asked[path] = true
		p.tree.Includes = append(p.tree.Includes, path)
	}
	if !isPattern {
		return p.file(path, into, n)
	}
	matches, err := p.Files.Glob(path)
	if errors.Is(err, filepath.ErrBadPattern) {
		return nil // To glob(3) it is a name that matches nothing.
	}
	if err != nil {
		return n.Errorf(`glob() "%s" failed %s`, path, errlog.Errno(err))
	}
	for _, match := range matches {
		if err := p.file(match, into, n); err != nil {
			return err
		}
	}
	return nil
}

var quoteGlob = strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`).Replace
