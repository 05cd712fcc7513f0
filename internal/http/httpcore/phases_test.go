package httpcore

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

// step is the directive `on PHASE LABEL ACTION`. It notes its label, and then acts.
type step struct {
	phase         Phase
	label, action string
}

var steps = config.NewSettings(func(s *[]step, _ *config.Scope) { *s = nil })

func (s step) act(r *Request) Result {
	verb, argument, _ := strings.Cut(s.action, ":")
	switch verb {
	case "next":
		return Next
	case "allow":
		return Allow
	case "send":
		return r.Respond(200, nil)
	case "rewrite":
		r.SetURI(argument, true)
		return Next
	case "redirect":
		return r.Redirect(argument, "")
	case "named":
		return r.RedirectNamed(argument)
	case "sub":
		sub, _ := r.Subrequest(argument, "", ShareVariables, nil)
		sub.Serve()
		return Next
	case "panic":
		panic("fault")
	}
	status, _ := strconv.Atoi(verb)
	return Status(status)
}

func stepModule(ran *[]string) *config.Module {
	phases := map[string]Phase{
		"read": PostRead, "server": ServerRewrite, "rewrite": Rewrite, "preaccess": PreAccess, "access": Access,
		"precontent": PreContent, "content": Content,
	}
	set := func(l *config.Loader, n *conf.Node) error {
		list := steps.Of(l.Scope)
		*list = append(*list, step{phases[n.Args[0]], n.Args[1], n.Args[2]})
		return nil
	}
	return &config.Module{
		Name: "steps", Protocol: conf.HTTP,
		Directives: []config.Directive{{Name: "on", In: conf.AnyHTTP | conf.LimitExcept, Args: conf.Takes(3), Repeat: true, Set: set}},
		Attach: func(_ *config.Loader, block *config.Scope) error {
			s := ScopeOf(block)
			for _, one := range *steps.Of(block) {
				add := s.Handle
				switch one.label {
				case "first":
					add = s.HandleFirst
				case "last":
					add = s.HandleLast
				}
				add(one.phase, func(r *Request) Result {
					*ran = append(*ran, one.label)
					return one.act(r)
				})
			}
			s.OnLog(func(r *Request) { *ran = append(*ran, "log="+strconv.Itoa(r.FinalStatus())) })
			return nil
		},
	}
}

// serveSteps serves GET /a on a server, and returns the labels of what ran.
func serveSteps(t *testing.T, server string) string {
	tree, err := conf.Parse("test.conf", "http { server { "+server+" } }")
	if err != nil {
		t.Fatal(err)
	}
	var ran []string
	c, err := config.Load(tree, []*config.Module{CoreModule(), stepModule(&ran)},
		config.Options{Prefix: t.TempDir() + "/", Host: hostio.Direct{}, ErrorLog: os.DevNull}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	r := NewRequest(new(Connection), ServiceOf(c).Sockets[0].Address, NoStream, time.Now())
	defer r.Release()
	r.Method, r.Version, r.URI = "GET", HTTP11, "/a"
	if !r.Serve() {
		ran = append(ran, "aborted")
	}
	return strings.Join(ran, " ")
}

func TestPhases(t *testing.T) {
	for _, c := range []struct{ name, server, want string }{
		{"run in order", `on server b next; on read a next;
			location /a { on content g send; on precontent f next; on access e next; on preaccess d next; on rewrite c next; }`,
			"a b c d e f g log=200"},
		{"first and last", `location /a { on rewrite last next; on rewrite a next; on rewrite first next; }`, "first a last log=404"},
		{"allow ends a phase", `location /a { on rewrite a allow; on rewrite b 500; on content c send; }`, "a c log=200"},
		{"a status ends the request", `location /a { on preaccess a 429; on content b send; }`, "a log=429"},
		{"satisfy all", `location /a { on access a allow; on access b 403; on content c send; }`, "a b log=403"},
		{"satisfy any", `satisfy any; location /a { on access a 403; on access b allow; on access c 500; on content d send; }`,
			"a b d log=200"},
		{"401 outranks 403", `satisfy any; location /a { on access a 401; on access b 403; on content c send; }`, "a b log=401"},
		{"a refusal outlasts a redirect", `satisfy any; location /a { on access a 403; on access b redirect:/b; }
			location /b { on content c send; }`, "a b log=403"},
		{"a rewrite seeks a location", `on server s next; location /a { on rewrite a rewrite:/b; on access x 403; }
			location /b { internal; on content b send; }`, "s a b log=200"},
		{"a redirect starts at the server", `on read r next; on server s next; location /a { on content a redirect:/b; }
			location /b { on content b send; }`, "r s a s b log=200"},
		{"a named location skips the server", `on server s next; location /a { on content a named:@b; }
			location @b { on rewrite b next; on content c send; }`, "s a b c log=200"},
		{"a cycle ends", `location /a { on rewrite a rewrite:/a; }`, strings.Repeat("a ", maxURIChanges+1) + "log=500"},
		{"internal is hidden", `location /a { internal; on content a send; }`, "log=404"},
		{"an error page does not recurse", `error_page 403 /a; location /a { on access a 403; }`, "a a log=403"},
		{"limit_except takes over", `location /a { limit_except POST { on access a 403; } on content b send; }`, "a log=403"},
		{"a subrequest skips access and the log", `on read r next; location /a { on content a sub:/b; on content c send; }
			location /b { on access x 403; on content b send; }`, "r a b c log=200"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := serveSteps(t, c.server); got != c.want {
				t.Errorf("ran %q, want %q", got, c.want)
			}
		})
	}
}

func TestAFaultAbortsTheRequestAndIsLogged(t *testing.T) {
	got := serveSteps(t, `location /a { on access a panic; on content b send; }`)
	if !strings.HasPrefix(got, "a log=") || !strings.HasSuffix(got, " aborted") {
		t.Errorf("ran %q", got)
	}
}
