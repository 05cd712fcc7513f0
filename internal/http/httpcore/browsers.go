package httpcore

import (
	"fmt"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/uri"
)

// browserQuirks are nginx's remedies for old browsers.
type browserQuirks struct{ closeMSIE6, closeSafari, refreshMSIE bool }

func browserRows() []config.Directive {
	return []config.Directive{
		core.Flag("msie_refresh", anywhere, "off", func(c *Core) *bool { return &c.quirks.refreshMSIE }),
		{Name: "keepalive_disable", In: anywhere, Args: conf.Between(1, 2), Default: "msie6", Set: func(l *config.Loader, n *conf.Node) error {
			q := &core(l.Scope).quirks
			q.closeMSIE6, q.closeSafari = false, false
			for i := range n.Args {
				word, err := n.Choice(i, "none", "msie6", "safari")
				if err != nil {
					return err
				}
				q.closeMSIE6, q.closeSafari = q.closeMSIE6 || word == 1, q.closeSafari || word == 2
			}
			return nil
		}},
	}
}

func isMSIE(agent string) bool {
	return strings.Contains(agent, "MSIE ") && !strings.Contains(agent, "Opera")
}

// IsOldMSIE finds versions 4 to 6, but for 6 with Service Pack 2.
func IsOldMSIE(agent string) bool {
	_, version, _ := strings.Cut(agent, "MSIE ")
	return isMSIE(agent) && (strings.HasPrefix(version, "4.") || strings.HasPrefix(version, "5.") ||
		strings.HasPrefix(version, "6.") && !strings.Contains(version, "SV1"))
}

// forbidsKeepAlive applies keepalive_disable.
func (q browserQuirks) forbidsKeepAlive(r *Request) bool {
	post := q.closeMSIE6 && r.Method == "POST"
	if !post && !q.closeSafari {
		return false
	}
	agent := r.Headers.Get("User-Agent")
	has := func(word string) bool { return strings.Contains(agent, word) }
	return post && IsOldMSIE(agent) ||
		q.closeSafari && has("Safari/") && has("Mac OS X") && !has("MSIE ") && !has("Opera") && !has("Gecko/") && !has("Chrome/")
}

// refreshPage turns a redirect into the page of msie_refresh, or else returns "".
func (r *Request) refreshPage() string {
	out := &r.Out
	if !r.Scope.Core.quirks.refreshMSIE || out.ErrorStatus != 301 && out.ErrorStatus != 302 || !isMSIE(r.Headers.Get("User-Agent")) {
		return ""
	}
	target := out.Location
	if target == "" {
		target = out.Headers.Get("Location")
	}
	out.ErrorStatus, out.Location = 200, ""
	out.Headers.Del("Location")
	return fmt.Sprintf("<html><head><meta http-equiv=\"Refresh\" content=\"0; URL=%s\"></head><body></body></html>\r\n", uri.Escape(target, uri.Refresh))
}
