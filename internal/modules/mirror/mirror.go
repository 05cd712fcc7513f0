// Package mirror is ngx_http_mirror_module. It sends copies of a request as
// subrequests whose responses are dropped, and which cannot affect the original.
package mirror

import (
	"sync"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

type settings struct {
	uris []string
	body bool
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "mirror", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "mirror", In: conf.AnyHTTP, Args: conf.Takes(1), Repeat: true, Default: "off", Set: setMirror},
			key.Flag("mirror_request_body", conf.AnyHTTP, "on", func(c *settings) *bool { return &c.body }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.uris != nil {
				httpcore.ScopeOf(s).Handle(httpcore.PreContent, c.send)
			}
			return nil
		},
	}
}

func setMirror(l *config.Loader, n *conf.Node) error {
	c, off := key.Of(l.Scope), n.Args[0] == "off"
	if l.First(n) {
		c.uris = nil
	} else if off || c.uris == nil {
		return n.Fails("is duplicate")
	}
	if !off {
		c.uris = append(c.uris, n.Args[0])
	}
	return nil
}

func (c *settings) send(r *httpcore.Request) httpcore.Result {
	if r.IsSubrequest() {
		return httpcore.Next
	}
	if c.body {
		if err := r.ReadBody(); err != nil {
			return httpcore.Outcome(err)
		}
	}
	// The response does not wait for the copies. As in nginx the connection's next request does, which bounds their number.
	var running sync.WaitGroup
	r.OnEnd(httpcore.CleanerFunc(func(*httpcore.Request) { running.Wait() }))
	var before httpcore.Signal
	for _, uri := range c.uris {
		sub, err := r.Subrequest(uri, r.Args, httpcore.CopyVariables, nil)
		if err != nil {
			return httpcore.Status(500)
		}
		sub.Method, sub.IgnoresClient = r.Method, true
		sub.OmitBody()
		// Each copy starts when the one before it first waits.
		turn, paused := before, httpcore.NewSignal()
		sub.FirstWait, before = paused, paused
		running.Go(func() {
			defer paused.Interrupt()
			if turn != nil {
				<-turn
			}
			sub.Serve()
		})
	}
	return httpcore.Next
}
