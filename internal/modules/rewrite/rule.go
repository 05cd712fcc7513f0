package rewrite

import (
	"slices"
	"strconv"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/sys/errlog"
)

// rule is a rewrite directive.
type rule struct {
	pattern *config.Regex
	// query is what follows the replacement's "?", or nil if it has none.
	path, query *config.Template
	keepArgs    bool
	status      int // of a redirect, or 0
	rematch     bool
	after       httpcore.Result
	settings    *settings
}

func setRewrite(l *config.Loader, n *conf.Node) (err error) {
	u := &rule{rematch: true, settings: key.Of(l.Scope)}
	u.pattern, err = l.Regex(n.Args[0], false)
	if err != nil {
		return err
	}
	if n.Args[1] == "" {
		return n.Errorf("empty replacement")
	}
	replacement, dropArgs := strings.CutSuffix(n.Args[1], "?")
	u.keepArgs = !dropArgs
	if isURL(replacement) {
		u.status = 302
	}
	if len(n.Args) == 3 {
		u.after = stop
		switch n.Args[2] {
		case "last":
		case "break":
			u.rematch = false
		case "redirect":
			u.status = 302
		case "permanent":
			u.status = 301
		default:
			return n.BadParameter(n.Args[2])
		}
	}
	path, query, hasQuery := strings.Cut(replacement, "?")
	u.path, err = l.Template(path)
	if err == nil && hasQuery {
		u.query, err = l.Template(query)
	}
	Add(l, u.run)
	return err
}

func (u *rule) run(r *httpcore.Request) httpcore.Result {
	switch matched, err := match(r, u.pattern, r.URI); {
	case err != nil:
		return httpcore.Status(500)
	case !matched:
		return httpcore.Next
	case u.status != 0:
		return u.redirect(r)
	}
	path, args := u.path.Eval(r), u.args(r)
	if path == "" {
		r.Logf(errlog.Error, "the rewritten URI has a zero length")
		return httpcore.Status(500)
	}
	r.SetURI(path, u.rematch)
	if u.query != nil || r.Args != "" {
		r.SetArgs(args)
	}
	rewrittenBy.Set(r, u)
	if u.settings.log {
		r.Logf(errlog.Notice, `rewritten data: "%s", args: "%s"`, httphead.EscapeValue(path), httphead.EscapeValue(args))
	}
	return u.after
}

func (u *rule) args(r *httpcore.Request) string {
	old := ""
	if u.keepArgs {
		old = r.Args
	}
	switch {
	case u.query == nil:
		return old
	case old == "":
		return escapeCaptures(r, u.query)
	}
	return escapeCaptures(r, u.query) + "&" + old
}

func (u *rule) redirect(r *httpcore.Request) httpcore.Result {
	r.Internal, r.Rewritten = true, true
	target := unescapePath(escapeCaptures(r, u.path))
	if args := u.args(r); args != "" || u.query != nil {
		target += "?" + args
	}
	if u.settings.log {
		r.Logf(errlog.Notice, `rewritten redirect: "%s"`, httphead.EscapeValue(target))
	}
	return redirect(r, u.status, target)
}

// escapeCaptures evaluates t. If the client's path had escapes or a plus, $1 to
// $9 are escaped again, since they were taken from the decoded URI.
func escapeCaptures(r *httpcore.Request, t *config.Template) string {
	if !slices.ContainsFunc(t.Parts, isCapture) {
		return t.Eval(r)
	}
	sent, _, _ := strings.Cut(r.RequestURI, "?")
	if r.IsSubrequest() || !strings.ContainsAny(sent, "%+") {
		return t.Eval(r)
	}
	var text []byte
	for i := range t.Parts {
		if part := &t.Parts[i]; part.Capture != 0 {
			text = uri.AppendEscaped(text, part.Eval(r), uri.Args)
		} else {
			text = append(text, part.Eval(r)...)
		}
	}
	return string(text)
}

func isCapture(part config.Part) bool { return part.Capture != 0 }

// unescapePath decodes the printable escapes of a redirect, up to its query. As in
// nginx, a malformed escape loses its "%", and with one good digit the next byte too.
func unescapePath(target string) string {
	var out []byte
	for rest := target; rest != ""; {
		c, length := rest[0], 1
		if c == '%' {
			digits := rest[1:min(3, len(rest))]
			length += len(digits)
			switch value, err := strconv.ParseUint(digits, 16, 8); {
			case err != nil && digits != "" && !strings.Contains("0123456789abcdefABCDEF", digits[:1]):
				c, length = digits[0], 2
			case err != nil || len(digits) < 2:
				rest = rest[length:]
				continue
			case value > '%' && value < 0x7f:
				c = byte(value)
			default:
				length = 1
			}
		}
		out, rest = append(out, c), rest[length:]
		if c == '?' {
			return string(out) + rest
		}
	}
	return string(out)
}
