package upstream

import "gateway/internal/http/httpcore"

// NameOf returns the name of the upstream that r is being passed to, if there is one.
func NameOf(r *httpcore.Request) (name string, passed bool) {
	c, ok := r.Upstream.(*Call)
	switch {
	case !ok || c.Target == nil:
		return "", false
	case c.Target.Group == nil:
		return c.Target.Address, true
	}
	return c.Target.Group.Name, true
}
