package echo

import (
	"os"
	"strconv"
	"strings"

	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

// call is a subrequest to be made.
type call struct {
	method, path, query string
	body                *httpcore.Body
}

func (j *job) location(c *command) httpcore.Result {
	path, query, safe := j.target(c.args)
	if !safe {
		return httpcore.Abort
	}
	return j.include(c, call{method: "GET", path: path, query: query})
}

func (j *job) subrequest(c *command) httpcore.Result {
	path, query, safe := j.target(c.args[1:2])
	if !safe {
		return httpcore.Abort
	}
	to := call{method: c.args[0].Eval(j.r), path: path, query: query}
	for options := c.args[2:]; len(options) > 1; options = options[2:] {
		switch option, value := options[0].Eval(j.r), options[1].Eval(j.r); {
		case option == "-q":
			to.query = value
		case value == "" && (option == "-b" || option == "-f"):
		case option == "-b":
			to.body = httpcore.NewBody([]byte(value))
		case option == "-f":
			to.body = j.fileBody(j.r.Scope.Config.Path(value))
			if to.body == nil {
				return httpcore.Abort
			}
		default:
			j.r.Logf(errlog.Error, "unknown option for echo_subrequest*: %s", option)
			return httpcore.Abort
		}
	}
	return j.include(c, to)
}

func (j *job) fileBody(path string) *httpcore.Body {
	file, err := os.Open(path)
	if err == nil {
		j.r.OnEnd(httpcore.CleanerFunc(func(*httpcore.Request) { _ = file.Close() }))
		var info os.FileInfo
		info, err = file.Stat()
		if err == nil {
			return &httpcore.Body{File: file, Size: info.Size()}
		}
	}
	j.r.Logf(errlog.Error, `open() "%s" failed %s`, path, errlog.Errno(err))
	return nil
}

// include makes a subrequest whose body becomes part of the response.
func (j *job) include(c *command, to call) httpcore.Result {
	if err := j.r.ReadBody(); err != nil {
		return httpcore.Outcome(err)
	}
	if err := j.sendHeader(); err != nil || j.r.HeaderOnly() {
		return httpcore.Outcome(err)
	}
	p := j.newPart()
	sub, err := j.r.Subrequest(to.path, to.query, httpcore.FreshVariables, p.receive)
	if err != nil {
		return httpcore.Abort
	}
	sub.Method = to.method
	if to.body != nil {
		sub.SetBody(to.body)
		sub.Headers.Set("Content-Length", strconv.FormatInt(to.body.Size, 10))
	}
	p.sub = sub
	j.queue = append(j.queue, p)
	if strings.HasSuffix(c.name, "_async") {
		return httpcore.Next
	}
	return proceed(j.await())
}
