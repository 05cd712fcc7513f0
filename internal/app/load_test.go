package app

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// paperHost has one file, and changes nothing on the machine.
type paperHost struct {
	readOnlyHost
	files nginxconf.MemoryFiles
}

func (h paperHost) ReadFile(path string) ([]byte, error)  { return h.files.ReadFile(path) }
func (h paperHost) Glob(pattern string) ([]string, error) { return h.files.Glob(pattern) }

func (paperHost) Listen(hostio.ListenSpec) (*os.File, error) { return nil, syscall.EACCES }

type noLog struct{}

func (noLog) WriteLog(errlog.Level, []byte) {}

// testConfig is -t on text. No name is looked up in DNS.
func testConfig(text string) error {
	const path = "/nowhere/nginx.conf"
	_, err := New(Options{
		Prefix: "/nowhere/", ConfFile: path, Console: io.Discard, Embedded: true,
		Host: paperHost{files: nginxconf.MemoryFiles{path: text}},
		Sink: func(string) (errlog.Sink, error) { return noLog{}, nil },
	}).Test()
	return err
}

func TestMain(m *testing.M) {
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no DNS here") }
	m.Run()
}

// places are the blocks that a directive may stand in, with @ for it.
var places = []string{
	`@ events {}`,
	`events { @ }`,
	`events {} http { @ server { location / { proxy_pass http://127.0.0.1; } } }`,
	`events {} http { server { @ } }`,
	`events {} http { server { location / { @ } } }`,
	`events {} http { server { location ~ (.) { if ($1) { @ } } } }`,
	`events {} http { upstream u { server 127.0.0.1; @ } server { location / { proxy_pass http://u; } } }`,
}

// A reload loads inside the serving process, so no mistake may make it panic.
func FuzzDirective(f *testing.F) {
	for _, seed := range []string{
		`map $uri $a { hostnames; default 1; ~^/(?<b>.) $b; *.a 2; } geo $g { ranges; 10.0.0.1-10.0.0.9 a; } split_clients $uri $s { 5.5% a; * b; }`,
		`limit_req_zone $uri zone=z:1m rate=1r/s; limit_req zone=z burst=2 delay=1; log_format f escape=json '$uri'; access_log a f gzip=2 flush=1s if=$uri;`,
		`listen [::1]:80 ssl http2 default_server so_keepalive=1:2:3 backlog=1; server_name *.a .b ~c; error_page 404 =200 /a; ssl_ciphers HIGH:!MD5;`,
		`rewrite ^/(.*) /$1? last; if ($a !~* "b") { return 301 /; } try_files $uri @a =404; expires @15h30m; limit_except GET { deny 10.0.0.0/8; }`,
		`proxy_pass http://127.0.0.1:1/a; proxy_redirect ~a b; proxy_cookie_flags ~a secure; health_check uri=/ port=1; more_set_headers -s 200 "A: b";`,
		`server 127.0.0.1:2 weight=2 max_fails=1 fail_timeout=1s backup; keepalive 2; hash $uri consistent; balancer_by_lua_block { return }`,
		`resolver 127.0.0.1:53 valid=1s ipv6=off; lua_shared_dict d 12k; types { a b; } error_log syslog:server=127.0.0.1,tag=a info;`,
	} {
		for place := range places {
			f.Add(uint8(place), seed)
		}
	}
	f.Fuzz(func(_ *testing.T, place uint8, text string) {
		_ = testConfig(strings.Replace(places[int(place)%len(places)], "@", text, 1))
	})
}
