package rewrite

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

func setReturn(l *config.Loader, n *conf.Node) error {
	code, numeric := conf.ParseNumber(n.Args[0])
	status, source := int(code), ""
	switch {
	case !numeric && len(n.Args) == 1 && isURL(n.Args[0]):
		status, source = 302, n.Args[0]
	case !numeric || code > 999 || code == 0:
		return n.Errorf(`invalid return code "%s"`, n.Args[0])
	case len(n.Args) == 2:
		source = n.Args[1]
	}
	text, err := l.Template(source)
	if err == nil {
		Add(l, answer(status, text))
	}
	return err
}

func answer(status int, text *config.Template) httpcore.Handler {
	source, constant := text.Constant()
	switch {
	case status == 301, status == 302, status == 303, status == 307, status == 308:
		return func(r *httpcore.Request) httpcore.Result {
			if err := r.DiscardBody(); err != nil {
				return httpcore.Outcome(err)
			}
			r.Out.Status = status
			return redirect(r, status, text.Eval(r))
		}
	case status >= 400 && source == "":
		return func(*httpcore.Request) httpcore.Result { return httpcore.Status(status) }
	case constant:
		body := []byte(source)
		return func(r *httpcore.Request) httpcore.Result { return r.Respond(status, body) }
	}
	return func(r *httpcore.Request) httpcore.Result {
		// The text's variables see the body discarded and the status set.
		if err := r.DiscardBody(); err != nil {
			return httpcore.Outcome(err)
		}
		r.Out.Status = status
		return r.Respond(status, text.Append(nil, r))
	}
}

func redirect(r *httpcore.Request, status int, target string) httpcore.Result {
	r.Out.SetLocation(target)
	return httpcore.Status(status)
}
