package upstream

import (
	"errors"
	"io/fs"
	"slices"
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

func setStoreAccess(_ *config.Loader, n *conf.Node, o *Options) error {
	o.store.access = 0o600
	for _, arg := range n.Args {
		who, what, _ := strings.Cut(arg, ":")
		shift, rights := slices.Index([]string{"all", "group", "user"}, who), slices.Index([]string{"r", "rw"}, what)
		if shift < 0 || rights < 0 {
			return n.Errorf(`invalid value "%s"`, arg)
		}
		o.store.access |= fs.FileMode(4+2*rights) << (3 * shift)
	}
	return nil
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
	// A variable such as $request_uri could lead out of the folder that the configuration names.
	if climbs(path) && !climbs(r.DocumentRoot()) && (o.path == nil || !climbs(o.path.Source)) && !climbs(r.Scope.Config.Prefix) {
		return nil, errors.New(`unsafe path "` + peers.OneLine(path) + `"`)
	}
	var modified time.Time
	if seconds, ok := httpdate.Parse(reply.Headers.Get("Last-Modified")); ok {
		modified = time.Unix(seconds, 0)
	}
	return cache.CreatePlain(path, o.access, modified)
}

func climbs(path string) bool { return strings.Contains("/"+path+"/", "/../") }
