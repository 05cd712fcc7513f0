package ssi

import (
	"errors"
	"fmt"
	"strings"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/splice"
	"gateway/internal/http/uri"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// maxIncludes bounds a page whose includes multiply. nginx allows about as many at once.
const maxIncludes = 65535

func (d *document) include(c *command) error {
	target, wait, err := includeTarget(c)
	if err != nil {
		return err
	}
	target, err = expand(target, d.variable)
	if err != nil {
		return err
	}
	if target != "" && !strings.HasPrefix(target, "/") {
		target = d.r.URI[:strings.LastIndexByte(d.r.URI, '/')+1] + target
	}
	path, args, safe := uri.SplitInternal(target)
	if !safe {
		return fmt.Errorf(`unsafe URI "%s" was detected`, target)
	}
	stubName, stubbed := c.lookup("stub")
	stub, found := d.page.block(stubName)
	if stubbed && !found {
		return fmt.Errorf(`"stub"="%s" for "include" not found`, stubName)
	}
	if d.page.includes.Add(1) > maxIncludes {
		return fmt.Errorf(`too many SSI includes while processing "%s"`, path)
	}
	part, err := d.queue.Include(path, args)
	if err != nil {
		return err
	}
	pages.Set(part.Sub, d.page)
	if stubbed {
		useStub(part, stub, d.r.Out.MediaType())
	}
	if name, ok := c.lookup("set"); ok {
		d.capture(part, ascii.Lower(name))
	}
	d.waiting = wait
	return nil
}

// includeTarget also says whether later commands must wait for the subrequest.
func includeTarget(c *command) (target string, wait bool, _ error) {
	virtual, isVirtual := c.lookup("virtual")
	file, isFile := c.lookup("file")
	waitText, hasWait := c.lookup("wait")
	_, sets := c.lookup("set")
	_, stubbed := c.lookup("stub")
	wait = httphead.EqualFold(waitText, "yes")
	switch {
	case isVirtual && isFile:
		return "", false, fmt.Errorf(`inclusion may be either virtual="%s" or file="%s"`, virtual, file)
	case !isVirtual && !isFile:
		return "", false, errors.New(`no parameter in "include" SSI command`)
	case sets && stubbed:
		return "", false, errors.New(`"set" and "stub" cannot be used together in "include" SSI command`)
	case hasWait && isFile:
		return "", false, fmt.Errorf(`"wait" cannot be used with file="%s"`, file)
	case hasWait && !wait && !httphead.EqualFold(waitText, "no"):
		return "", false, fmt.Errorf(`invalid value "%s" in the "wait" parameter`, waitText)
	}
	return virtual + file, wait || isFile || sets, nil
}

// useStub has stub sent in place of an empty body or an error page. The latter passes the subrequest's filters.
func useStub(part *splice.Part, stub []byte, mediaType string) {
	part.IfEmpty = stub
	part.Sub.OnStatus = func(sub *httpcore.Request) httpcore.Result {
		part.IfEmpty = nil
		sub.Out.SetType(mediaType)
		return sub.Respond(200, stub)
	}
}

func (d *document) capture(part *splice.Part, name string) {
	if _, known := d.page.variable(name); !known {
		d.page.set(name, "")
	}
	part.Capture = func(body []byte) {
		if part.Sub.Out.Status < 300 {
			d.page.set(name, string(body))
		}
	}
}

// variable reads one of the page's variables, or else one of the configuration's.
func (d *document) variable(name string) (string, bool) {
	name = ascii.Lower(name)
	if value, ok := d.page.variable(name); ok {
		return value, true
	}
	if v, ok := d.r.Block().Var(name); ok {
		return v.Get(d.r)
	}
	return "", false
}

func (d *document) echo(c *command) error {
	value, found := d.variable(c.get("var"))
	if !found {
		value, found = c.lookup("default")
	}
	if !found {
		value = "(none)"
	}
	if value == "" {
		return nil
	}
	// As in nginx, an encoding holds for the commands that follow.
	switch encoding, given := c.lookup("encoding"); {
	case encoding == "none", encoding == "url", encoding == "entity":
		d.encoding = encoding
	case given:
		d.r.Logf(errlog.Error, `unknown encoding "%s" in the "echo" command`, httphead.EscapeValue(encoding))
	}
	switch d.encoding {
	case "url":
		value = uri.Escape(value, uri.HTML)
	case "entity":
		value = entities.Replace(value)
	}
	d.emit([]byte(value))
	return nil
}

var entities = strings.NewReplacer("<", "&lt;", ">", "&gt;", "&", "&amp;", `"`, "&quot;")

func (d *document) configure(c *command) error {
	if format, ok := c.lookup("timefmt"); ok {
		d.timeFormat = format
	}
	if text, ok := c.lookup("errmsg"); ok {
		d.errorText = text
	}
	return nil
}

func (d *document) set(c *command) error {
	value, err := expand(c.get("value"), d.variable)
	if err == nil {
		d.page.set(ascii.Lower(c.get("var")), value)
	}
	return err
}

func (d *document) test(c *command) error {
	if c.name == "if" && d.branch != outsideIf {
		return errors.New(`the "if" command inside the "if" command`)
	}
	if d.chosen {
		d.skipping = true
		return nil
	}
	holds, err := d.page.evaluate(c.get("expr"), d.variable)
	if err == nil {
		d.branch, d.chosen, d.skipping = inIf, holds, !holds
	}
	return err
}

func (d *document) otherwise(*command) error {
	d.branch, d.skipping = inElse, d.chosen
	return nil
}

func (d *document) endIf(*command) error {
	d.branch, d.chosen, d.skipping = outsideIf, false, false
	return nil
}

func (d *document) beginBlock(c *command) error {
	d.block, d.blockName = []byte{}, c.get("name")
	return nil
}

func (d *document) endBlock(*command) error {
	if d.block != nil {
		d.page.addBlock(d.blockName, d.block)
		d.block = nil
	}
	return nil
}
