// Package randomindex is ngx_http_random_index_module. It answers a request
// for a folder with one of its files, by an internal redirect.
package randomindex

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/static"
)

type settings struct{ enabled bool }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "random_index", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("random_index", conf.Location, "off", func(c *settings) *bool { return &c.enabled }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if key.Of(s).enabled {
				httpcore.ScopeOf(s).Handle(httpcore.Content, serve)
			}
			return nil
		},
	}
}

func serve(r *httpcore.Request) httpcore.Result {
	if !strings.HasSuffix(r.URI, "/") || !static.Reads(r) {
		return httpcore.Next
	}
	folder, ok := r.Filename()
	if !ok {
		return httpcore.Status(500)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return static.Failure(r, "opendir()", folder, err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] == '.' || !isFile(folder, e) })
	if len(entries) == 0 {
		return httpcore.Next
	}
	return r.Redirect(r.URI+entries[rand.IntN(len(entries))].Name(), r.Args)
}

func isFile(folder string, e fs.DirEntry) bool {
	if e.Type() != fs.ModeSymlink {
		return e.Type().IsRegular()
	}
	info, err := os.Stat(folder + "/" + e.Name())
	return err == nil && info.Mode().IsRegular()
}
