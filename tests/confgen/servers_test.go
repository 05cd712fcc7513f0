package confgen

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gateway/tests/harness"
)

// lanes is how many requests are under way at once. Each lane has its own backend,
// so that what a backend saw belongs to one request.
const lanes = 32

// rig runs nginx and the gateway in turn, on one prefix and one port.
type rig struct {
	t        *testing.T
	site     *harness.Gateway
	nginx    string
	patience time.Duration
	modules  string
	backends [lanes]backend
	alone    sync.RWMutex
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, nginx: harness.Need(t, "/usr/sbin/nginx"), site: harness.New(t)}
	// OpenResty's order, which decides that of the filters.
	for _, name := range []string{"ndk_http", "ngx_http_echo", "ngx_http_lua", "ngx_http_headers_more_filter"} {
		path := filepath.Join("/usr/lib/nginx/modules", name+"_module.so")
		if _, err := os.Stat(path); err != nil {
			harness.Missing(t, err.Error())
		}
		r.modules += "load_module " + path + ";\n"
	}
	if err := WriteFiles(r.site.Prefix); err != nil {
		t.Fatal(err)
	}
	for i := range r.backends {
		r.backends[i].start(t)
	}
	return r
}

// fill gives the nth case of a configuration its name and its backend.
func (r *rig) fill(text string, n int) string {
	return strings.NewReplacer("{{n}}", strconv.Itoa(n), "{{backend}}", r.backends[n%lanes].addr,
		"{{upstream}}", "lane"+strconv.Itoa(n%lanes)).Replace(text)
}

// pair is what the two servers did with one request.
type pair struct{ nginx, gateway outcome }

// compare returns a pair for each request of each case.
func (r *rig) compare(cases []Case) [][]pair {
	var inside strings.Builder
	inside.WriteString(Prelude)
	for i := range r.backends {
		inside.WriteString(r.fill("upstream {{upstream}} { server {{backend}} max_fails=0; }\n", i))
	}
	pairs := make([][]pair, len(cases))
	for n, c := range cases {
		inside.WriteString(r.fill(c.Config(), n))
		pairs[n] = make([]pair, len(c.Requests))
	}
	config := "error_log logs/error.log emerg; pid logs/nginx.pid;\n" + harness.HTTP(inside.String())

	r.site.Write(harness.ConfFile, r.modules+strings.Replace(config, "http {", "http { fastcgi_temp_path f; scgi_temp_path s; uwsgi_temp_path u;", 1))
	r.patience = hangTime
	r.site.Launch(exec.Command(r.nginx, r.site.Command().Args[1:]...))
	r.sendAll(cases, func(n, i int, o outcome) { pairs[n][i].nginx = o })
	r.site.Kill()
	harness.Eventually(r.t, "nginx's worker to end", func() bool { return !harness.Listening(r.site.Addr()) })

	r.patience = harness.Patience
	r.site.Start(config)
	r.sendAll(cases, func(n, i int, o outcome) { pairs[n][i].gateway = o })
	r.site.Kill()
	return pairs
}

func (r *rig) sendAll(cases []Case, record func(n, i int, o outcome)) {
	var running sync.WaitGroup
	for lane := range lanes {
		running.Go(func() {
			worker := r.worker()
			for n := lane; n < len(cases); n += lanes {
				for i, request := range cases[n].Requests {
					r.alone.RLock()
					o := r.observe(request, n, &worker)
					r.alone.RUnlock()
					// A crash of nginx's worker also ends the requests of the other lanes.
					if o.crashed {
						r.alone.Lock()
						worker = r.worker()
						o = r.observe(request, n, &worker)
						r.alone.Unlock()
					}
					record(n, i, o)
				}
			}
		})
	}
	running.Wait()
}

// observe sends a request to the nth case, and updates the id of the worker if that has changed.
func (r *rig) observe(request Request, n int, worker *string) outcome {
	o, b := parseReply(r.send(r.fill(request.String(), n)+LastRequest), request.Method()), &r.backends[n%lanes]
	if o.note == "" {
		before := *worker
		*worker = r.worker()
		o.crashed = *worker != before
		b.settle()
	}
	o.backend = b.take()
	return o
}

func (r *rig) worker() string {
	_, id, _ := strings.Cut(r.send("GET /worker HTTP/1.0\r\nHost: last.test\r\n\r\n"), "\r\n\r\n")
	return id
}

// hangTime is how long nginx may be silent before it counts as hung.
const hangTime = 3 * time.Second

const hung = "(hung)"

// send returns all that comes back before the connection closes.
func (r *rig) send(request string) string {
	conn, err := net.Dial("tcp", r.site.Addr())
	if err != nil {
		r.t.Error(err)
		return ""
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(r.patience))
	_, _ = io.WriteString(conn, request) // A failure shows as an empty reply.
	reply, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return string(reply) + hung
	}
	return string(reply)
}
