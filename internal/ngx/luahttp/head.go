package luahttp

import (
	"strconv"
	"strings"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
)

// HeaderName is the response header that a script means by name.
func (x *Exchange) HeaderName(name string) string {
	if strings.Contains(name, "_") && x.Options().TransformUnderscores {
		return strings.ReplaceAll(name, "_", "-")
	}
	return name
}

// SetHeader gives a response header its values, beside those it has unless
// replace is set. Too late a change is logged and ignored.
func (x *Exchange) SetHeader(name string, values []string, replace bool) error {
	if x.HeadersSent() {
		x.logError("attempt to set ngx.header.HEADER after sending out response headers")
		return nil
	}
	name = x.HeaderName(name)
	x.headersSet = true
	x.Request.KeepHead()
	x.typeSet = x.typeSet || httphead.EqualFold(name, "Content-Type")
	return setValues(x.Request, (*httpcore.Request).SetResponseHeader, name, values, replace)
}

// SetRequestHeader is SetHeader for the request.
func (x *Exchange) SetRequestHeader(name string, values []string, replace bool) error {
	if x.Request.Version < httpcore.HTTP10 {
		return nil
	}
	if httphead.EqualFold(name, "Host") {
		host, _ := x.Request.Scope.Var("host")
		host.Forget(x.Request)
	}
	return setValues(x.Request, (*httpcore.Request).SetRequestHeader, name, values, replace)
}

func setValues(r *httpcore.Request, set func(*httpcore.Request, string, string, bool) error,
	name string, values []string, replace bool,
) error {
	if len(values) == 0 {
		return set(r, name, "", true)
	}
	for i, value := range values {
		if err := set(r, name, value, replace && i == 0); err != nil {
			return err
		}
	}
	return nil
}

// SetStatus sets the response's status, with the usual reason phrase if that is
// empty. Too late a change is logged and ignored.
func (x *Exchange) SetStatus(status int, reason string) {
	if x.Request.HeaderSent() {
		x.logError("attempt to set ngx.status after sending out response headers")
		return
	}
	out := &x.Request.Out
	out.Status, out.ErrorStatus, out.StatusLine = status, 0, ""
	if reason != "" {
		out.StatusLine = strconv.Itoa(status) + " " + httphead.EscapeValue(reason)
	}
}
