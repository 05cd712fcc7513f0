package echo

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/uri"
	"gateway/internal/sys/errlog"
)

const chunkSize = 32 << 10

// job runs a location's commands for one request. A command returns Next to go on.
type job struct {
	output
	commands []command
	next     int
	line     []byte
	timer    time.Time
	// items are those left to echo_foreach_split, which starts again at loop.
	items []string
	loop  int
}

var running = httpcore.NewLocal[job]()

func (c *settings) serve(r *httpcore.Request) httpcore.Result {
	j := &job{output: output{r: r, status: key.Of(r.Block()).status}, commands: c.content, timer: r.Start}
	running.Set(r, j)
	defer j.abandon()
	for j.next < len(j.commands) {
		cmd := &j.commands[j.next]
		j.next++
		if result := cmd.run(j, cmd); result != httpcore.Next {
			return result
		}
	}
	if err := j.await(); err != nil {
		return httpcore.Outcome(err)
	}
	if err := r.DiscardBody(); err != nil {
		return httpcore.Outcome(err)
	}
	return httpcore.Outcome(j.write(nil, httpcore.Last))
}

// proceed is Next, unless there is an error.
func proceed(err error) httpcore.Result {
	if err == nil {
		return httpcore.Next
	}
	return httpcore.Outcome(err)
}

func (j *job) echo(c *command) httpcore.Result {
	j.line = c.appendLine(j.line[:0], j.r)
	if len(j.line) == 0 {
		return httpcore.Next
	}
	return proceed(j.write(j.line, 0))
}

func (j *job) flush(*command) httpcore.Result { return proceed(j.write(nil, httpcore.Flush)) }

func (j *job) duplicate(c *command) httpcore.Result {
	size, text := c.args[0].Eval(j.r), c.args[1].Append(nil, j.r)
	count, ok := conf.ParseNumber(strings.ReplaceAll(size, "_", ""))
	if !ok {
		j.r.Logf(errlog.Error, `invalid size specified: "%s"`, size)
		return httpcore.Status(500)
	}
	if len(text) == 0 {
		count = 0
	}
	err := j.sendHeader()
	batch := min(count, int64(chunkSize/(len(text)+1)+1))
	for chunk := bytes.Repeat(text, int(batch)); count > 0 && err == nil; count -= batch {
		err = j.write(chunk[:int(min(count, batch))*len(text)], 0)
	}
	return proceed(err)
}

func (j *job) sleep(c *command) httpcore.Result {
	text := c.args[0].Eval(j.r)
	whole, fraction, _ := strings.Cut(text, ".")
	milliseconds, err := strconv.ParseUint(whole+(fraction + "000")[:3], 10, 40)
	if err != nil || text == "" || len(fraction) > 3 {
		j.r.Logf(errlog.Error, `invalid sleep duration "%s"`, text)
		return httpcore.Status(400)
	}
	return proceed(j.pause(time.Duration(milliseconds) * time.Millisecond))
}

func (j *job) resetTimer(*command) httpcore.Result {
	j.timer = time.Now()
	return httpcore.Next
}

func (j *job) readBody(*command) httpcore.Result { return proceed(j.r.ReadBody()) }

func (j *job) echoBody(*command) httpcore.Result {
	body := j.r.Body
	if body == nil {
		return httpcore.Next
	}
	reader, chunk := body.Reader(), make([]byte, min(body.Size+1, chunkSize))
	for {
		n, err := reader.Read(chunk)
		if n > 0 {
			err = j.write(chunk[:n], 0)
		}
		if errors.Is(err, io.EOF) {
			return httpcore.Next
		}
		if err != nil {
			return httpcore.Outcome(err)
		}
	}
}

func (j *job) foreach(c *command) httpcore.Result {
	if len(j.items) > 0 {
		j.r.Logf(errlog.Error, "Nested echo_foreach not supported yet.")
		return httpcore.Status(500)
	}
	items := strings.Split(c.args[1].Eval(j.r), c.args[0].Eval(j.r))
	j.items, j.loop = slices.DeleteFunc(items, func(item string) bool { return item == "" }), j.next
	for skipping := len(j.items) == 0; skipping && j.next < len(j.commands); j.next++ {
		skipping = j.commands[j.next].name != "echo_end"
	}
	return httpcore.Next
}

func (j *job) end(*command) httpcore.Result {
	if len(j.items) == 0 {
		j.r.Logf(errlog.Error, "Found a echo_end that has no corresponding echo_foreach before it.")
		return httpcore.Abort
	}
	j.items = j.items[1:]
	if len(j.items) > 0 {
		j.next = j.loop
	}
	return httpcore.Next
}

// target evaluates a URI, and the query that may follow it as another argument.
func (j *job) target(args []*config.Template) (path, query string, safe bool) {
	path, query, safe = uri.SplitInternal(args[0].Eval(j.r))
	if !safe {
		j.r.Logf(errlog.Error, `unsafe URI "%s" was detected`, uri.Escape(args[0].Eval(j.r), uri.Path))
	}
	if len(args) > 1 {
		query = args[1].Eval(j.r)
	}
	return path, query, safe
}

func (j *job) exec(c *command) httpcore.Result {
	if c.args[0].Eval(j.r) == "" {
		return httpcore.Status(400)
	}
	path, query, safe := j.target(c.args)
	switch {
	case !safe:
		return httpcore.Abort
	case path[0] != '@':
		return j.r.Redirect(path, query)
	case query != "":
		j.r.Logf(errlog.Warn, "querystring %s ignored when exec'ing named location %s", query, path)
	}
	return j.r.RedirectNamed(path)
}
