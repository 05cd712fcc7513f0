// Package charset is ngx_http_charset_module, as far as naming a response's
// character set goes. It never recodes a body, and refuses a configuration
// that would need that.
package charset

import (
	"fmt"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
)

const noRecoding = "bodies are not recoded from one character set to another"

type settings struct {
	charset *config.Template
	source  string
	types   httpcore.TypeSet
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const (
		anywhere = conf.AnyHTTP | conf.LocationIf
		types    = "text/xml text/plain text/vnd.wap.wml application/javascript application/rss+xml"
	)
	return &config.Module{
		Name: "charset", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Template("charset", anywhere, "off", func(c *settings) **config.Template { return &c.charset }),
			httpcore.Types(key.Rows, "charset_types", types, func(c *settings) *httpcore.TypeSet { return &c.types }),
			config.Noted(key.Text("source_charset", anywhere, "off", func(c *settings) *string { return &c.source }),
				conf.Partial, "it must equal `charset`: "+noRecoding),
			config.Unhonoured("override_charset", anywhere, conf.Takes(1), noRecoding),
			config.Refused("charset_map", conf.HTTP, noRecoding),
		},
		Attach: attach,
	}
}

func attach(_ *config.Loader, s *config.Scope) error {
	c := key.Of(s)
	if c.charset.Source == "off" {
		return nil
	}
	if c.source != "off" && !httphead.EqualFold(c.source, c.charset.Source) {
		return fmt.Errorf(`no "charset_map" between the charsets "%s" and "%s"`, c.source, c.charset.Source)
	}
	httpcore.ScopeOf(s).AddFilter(httpcore.FilterCharset, c.filter)
	return nil
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	// A redirect gets none, because browsers carry it over to the next page.
	if out := &r.Out; !r.IsSubrequest() && out.Charset == "" && out.Status != 301 && out.Status != 302 && c.types.Has(out) {
		out.Charset = c.charset.Eval(r)
	}
	return httpcore.Next
}
