package upstream

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/upstream/cache"
	"gateway/internal/upstream/peers"
)

// storeOptions are *_store and *_store_access.
type storeOptions struct {
	on bool
	// path is nil where the URI maps to the file, through root or alias.
	path   *config.Template
	access fs.FileMode
}

func setStore(l *config.Loader, n *conf.Node, o *Options, t *Traits) (err error) {
	o.store.on, o.store.path = n.Args[0] != "off", nil
	if !o.store.on {
		return nil
	}
	if o.cache.zoneName != nil && l.Seen(t.Name+"_cache") {
		return n.Fails(`is incompatible with "` + t.Name + `_cache"`)
	}
	o.cache.zoneName = nil
	if n.Args[0] != "on" {
		o.store.path, err = l.Template(n.Args[0])
	}
	return err
}

func setStoreAccess(_ *config.Loader, n *conf.Node, o *Options) (err error) {
	o.store.access, err = n.Access()
	return err
}

// create begins the file of a reply. It returns nil if the URI maps to none, which has been logged.
func (o *storeOptions) create(r *httpcore.Request, reply *Reply) (*cache.Draft, error) {
	var path string
	if o.path == nil {
		var ok bool
		path, ok = r.Filename()
		if !ok {
			return nil, nil
		}
	} else {
		path = r.Scope.Config.Path(o.path.Eval(r))
	}
	if o.escapes(r, path) {
		return nil, errors.New(`unsafe path "` + peers.OneLine(path) + `"`)
	}
	var modified time.Time
	if seconds, ok := httpdate.Parse(reply.Headers.Get("Last-Modified")); ok {
		modified = time.Unix(seconds, 0)
	}
	return cache.CreatePlain(path, o.access, modified)
}

var namesRoot = regexp.MustCompile(`(?i)\$\{?(document_root|request_filename)\b`)

// escapes reports whether a path has a ".." that the configuration did not write. A variable
// such as $request_uri could otherwise lead out of the folder that it names.
func (o *storeOptions) escapes(r *httpcore.Request, path string) bool {
	climbs := func(path string) int {
		path = "/" + strings.TrimPrefix(path, r.Scope.Config.Prefix) + "/"
		return strings.Count(strings.ReplaceAll(path, "/", "//"), "/../")
	}
	found := climbs(path)
	if found == 0 {
		return false
	}
	if !r.Scope.RootVaries() && (o.path == nil || namesRoot.MatchString(o.path.Source)) {
		found -= climbs(r.DocumentRoot())
	}
	if o.path != nil {
		found -= climbs(o.path.Source)
	}
	return found > 0
}
