package dev

import (
	_ "embed"
	"fmt"
	"strings"

	"gateway/internal/app/status"
	"gateway/internal/http/httpcore"
)

//go:embed errorpage.css
var errorPageStyle string

// escape is enough for text between tags, and leaves Lua's quotes readable in curl.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// ErrorPage shows the request's uncaught Lua error. The style comes first, so that
// a terminal is left showing the message.
func (t *trace) ErrorPage(r *httpcore.Request) string {
	t.mu.Lock()
	failure, phase := t.failure, t.phase
	t.mu.Unlock()
	if failure == "" {
		return ""
	}
	var page strings.Builder
	write := func(format string, texts ...string) {
		escaped := make([]any, len(texts))
		for i, text := range texts {
			escaped[i] = escape(strings.ToValidUTF8(text, "\uFFFD"))
		}
		fmt.Fprintf(&page, format+"\n", escaped...)
	}
	relative := t.session.terminal.relative
	message, traceback := splitTraceback(status.Mask(relative(failure)))
	page.WriteString(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">` +
		`<link rel="icon" href="data:,"><title>500 Lua error</title><style>` + strings.Join(strings.Fields(errorPageStyle), " ") + "</style>\n\n")
	write("<header>Lua error in %s: %s %s</header>", phase, r.Method, maskTarget(r.RequestURI))
	write("<h1>%s</h1>", message)
	if source := t.sources.locate(failure); source != nil {
		write("<h2>%s</h2><pre>", fmt.Sprint(relative(source.Path), ":", source.Line))
		for _, line := range source.Lines {
			if text := fmt.Sprintf("%4d | %s", line.Number, line.Text); line.Number == source.Line {
				write("<b>%s</b>", text)
			} else {
				write("%s", text)
			}
		}
		write("</pre>")
	}
	if len(traceback) > 0 {
		write("<h2>%s</h2><pre>\n%s\n</pre>", traceback[0], strings.Join(traceback[1:], "\n"))
	}
	write("<footer>Only gateway dev shows this page. Elsewhere the client gets nginx's plain 500.</footer>")
	return page.String()
}
