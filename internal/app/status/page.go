package status

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/dom.js
	domScript string
	//go:embed page/timers.js
	timersScript string
	//go:embed page/requests.js
	requestsScript string
	//go:embed page/page.js
	mainScript string
)

// page returns the one document, and the policy that lets nothing else run in it or frame it.
var page = sync.OnceValues(func() (document, policy string) {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	pageScript := domScript + timersScript + requestsScript + mainScript
	document = strings.NewReplacer(
		"<style></style>", "<style>"+pageStyle+"</style>", "<script></script>", "<script>"+pageScript+"</script>",
	).Replace(pageHTML)
	return document, "default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; " +
		"style-src " + hash(pageStyle) + "; script-src " + hash(pageScript)
})

func servePage(ctx *fasthttp.RequestCtx) {
	document, policy := page()
	ctx.Response.Header.Set("Content-Security-Policy", policy)
	ctx.SetContentType("text/html; charset=utf-8")
	ctx.SetBodyString(document)
}

func (m *Monitor) serveReport(ctx *fasthttp.RequestCtx) {
	ctx.SetContentType("application/json")
	if err := json.NewEncoder(ctx).Encode(m.report()); err != nil {
		ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
	}
}
