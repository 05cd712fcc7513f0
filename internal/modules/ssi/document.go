package ssi

import (
	"errors"
	"fmt"
	"slices"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/splice"
	"gateway/internal/sys/errlog"
)

// gathered is how much output may collect before it is passed on.
const gathered = 256 << 10

// branch is where a document stands in an if.
type branch uint8

const (
	outsideIf branch = iota
	inIf
	inElse
)

// document is the body of one request or subrequest.
type document struct {
	r       *httpcore.Request
	page    *page
	queue   *splice.Queue
	scanner scanner
	silent  bool

	timeFormat, errorText, encoding string

	branch branch
	// chosen is set once a branch has been taken, and skipping in any other.
	chosen, skipping bool
	// block collects the text of a block command, and is nil outside one.
	block     []byte
	blockName string

	// queued counts the text since the last Send. waiting stops the commands until the queue is empty.
	queued  int
	waiting bool
	// input is what came under Hold while waiting, and endOwed says that it is the last.
	input   []byte
	endOwed bool
	next    httpcore.Writer
}

// FilterBody implements httpcore.BodyFilter.
func (d *document) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	hold, last, owned := flags&httpcore.Hold, flags&httpcore.Last != 0, d.input != nil
	if owned {
		p, d.input = append(d.input, p...), nil
	}
	for {
		p = d.run(p)
		if len(p) == 0 && last {
			d.emit(d.scanner.release())
		}
		if err := d.queue.Send(next, hold); err != nil {
			return err
		}
		d.queued, d.waiting = 0, d.waiting && !d.queue.Empty()
		if len(p) == 0 || d.waiting {
			break
		}
	}
	if !d.queue.Empty() {
		if !owned {
			p = slices.Clone(p)
		}
		d.input, d.next, d.endOwed = p, next, last
		flags &^= httpcore.Last
	}
	return next.Write(nil, flags)
}

func (d *document) finish() error {
	if !d.endOwed {
		return nil
	}
	return d.FilterBody(d.next, nil, httpcore.Last)
}

// run queues the output of p, and returns what must wait for a Send.
func (d *document) run(p []byte) []byte {
	for len(p) > 0 && !d.waiting && d.queued < gathered {
		text, c, rest := d.scanner.next(p)
		p = rest
		d.emit(text)
		if c == nil {
			continue
		}
		err := d.execute(c)
		if err != nil && !errors.Is(err, httpcore.ErrSubrequestCycle) {
			d.r.Logf(errlog.Error, "%s", httphead.EscapeValue(err.Error()))
		}
		if err != nil && !d.silent {
			d.queue.Text([]byte(d.errorText))
		}
	}
	return p
}

func (d *document) emit(text []byte) {
	switch {
	case d.block != nil:
		d.block = append(d.block, text...)
	case !d.skipping:
		d.queue.Text(text)
		d.queued += len(text)
	}
}

// syntax is what a command takes.
type syntax struct {
	run                func(*document, *command) error
	required, optional []string
	// latest is the last branch of an if that it may stand in, for a command that needs one.
	latest branch
}

var commands = map[string]syntax{
	"include":  {run: (*document).include, optional: []string{"virtual", "file", "wait", "set", "stub"}},
	"echo":     {run: (*document).echo, required: []string{"var"}, optional: []string{"default", "encoding"}},
	"config":   {run: (*document).configure, optional: []string{"errmsg", "timefmt"}},
	"set":      {run: (*document).set, required: []string{"var", "value"}},
	"if":       {run: (*document).test, required: []string{"expr"}},
	"elif":     {run: (*document).test, required: []string{"expr"}, latest: inIf},
	"else":     {run: (*document).otherwise, latest: inIf},
	"endif":    {run: (*document).endIf, latest: inElse},
	"block":    {run: (*document).beginBlock, required: []string{"name"}},
	"endblock": {run: (*document).endBlock},
}

func (d *document) execute(c *command) error {
	s, known := commands[c.name]
	switch {
	case c.problem != "":
		return errors.New(c.problem)
	case !known && (d.skipping || d.block != nil):
		return nil
	case !known:
		return fmt.Errorf(`invalid SSI command: "%s"`, c.name)
	case d.block != nil && c.name != "endblock":
		d.emit([]byte(c.String()))
		return nil
	case d.skipping && s.latest == outsideIf:
		return nil
	case s.latest != outsideIf && (d.branch == outsideIf || d.branch > s.latest):
		return fmt.Errorf(`invalid context of SSI command: "%s"`, c.name)
	}
	if err := s.check(c); err != nil {
		return err
	}
	return s.run(d, c)
}

func (s syntax) check(c *command) error {
	if len(c.params) > maxParams {
		return fmt.Errorf(`too many SSI command parameters: "%s"`, c.name)
	}
	for i, p := range c.params {
		if !slices.Contains(s.required, p.name) && !slices.Contains(s.optional, p.name) {
			return fmt.Errorf(`invalid parameter name: "%s" in "%s" SSI command`, p.name, c.name)
		}
		if slices.ContainsFunc(c.params[:i], func(other param) bool { return other.name == p.name }) {
			return fmt.Errorf(`duplicate "%s" parameter in "%s" SSI command`, p.name, c.name)
		}
	}
	for _, name := range s.required {
		if _, given := c.lookup(name); !given {
			return fmt.Errorf(`mandatory "%s" parameter is absent in "%s" SSI command`, name, c.name)
		}
	}
	return nil
}
