package httpcore

import (
	"slices"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// TypeSet is the media types that a filter applies to, as gzip_types gives them.
type TypeSet []string

// Has reports whether the response is of one of the types.
func (set TypeSet) Has(out *Response) bool {
	mediaType := out.MediaType()
	for _, member := range set {
		if member == "*" || httphead.EqualFold(member, mediaType) {
			return true
		}
	}
	return false
}

// Types is a list of media types, or "*". It always holds text/html.
func Types[T any](of config.Rows[T], name, def string, field func(*T) *TypeSet) config.Directive {
	return config.Directive{
		Name: name, In: nginxconf.AnyHTTP, Args: nginxconf.AtLeast(1), Repeat: true, Default: def,
		Set: func(l *config.Loader, n *nginxconf.Node) error {
			set := field(of(l.Scope))
			if l.First(n) {
				*set = TypeSet{"text/html"}
			}
			for _, arg := range n.Args {
				arg = ascii.Lower(arg)
				if !slices.Contains(*set, arg) {
					*set = append(*set, arg)
				} else if l.Scope.Parent != nil {
					l.Logf(errlog.Warn, n.Pos, `duplicate MIME type "%s"`, arg)
				}
			}
			return nil
		},
	}
}
