package httpcore

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

type errorPage struct {
	status int
	// overwrite is the status after "=": -1 without one, 0 for the new response's own.
	overwrite int
	target    *config.Template
}

func setErrorPage(l *config.Loader, n *nginxconf.Node) error {
	c := &ScopeOf(l.Scope).Core
	if l.First(n) {
		c.errorPages = nil
	}
	codes, overwrite := n.Args[:len(n.Args)-1], int64(-1)
	if last := codes[len(codes)-1]; strings.HasPrefix(last, "=") {
		var ok bool
		overwrite, ok = nginxconf.ParseNumber(last[1:])
		codes = codes[:len(codes)-1]
		if len(codes) == 0 || !ok && last != "=" || overwrite > 999 {
			return n.Errorf(`invalid value "%s"`, last)
		}
	}
	target, err := l.Template(n.Args[len(n.Args)-1])
	if err != nil {
		return err
	}
	for _, code := range codes {
		status, ok := nginxconf.ParseNumber(code)
		if !ok || status == StatusClientClosed {
			return n.Errorf(`invalid value "%s"`, code)
		}
		if status < 300 || status > 599 {
			return n.Errorf(`value "%s" must be between 300 and 599`, code)
		}
		page := errorPage{int(status), int(overwrite), target}
		if overwrite < 0 && sentAs400(page.status) {
			page.overwrite = 400
		}
		c.errorPages = append(c.errorPages, page)
	}
	return nil
}

func sentAs400(status int) bool {
	return status >= StatusHeaderTooLarge && status <= StatusPlainToTLS
}

// HasErrorPage reports whether error_page names the status, as proxy_intercept_errors asks.
func (r *Request) HasErrorPage(status int) bool { return r.errorPageFor(status) != nil }

func (r *Request) errorPageFor(status int) *errorPage {
	pages := r.Scope.Core.errorPages
	for i := range pages {
		if pages[i].status == status {
			return &pages[i]
		}
	}
	return nil
}

// specialResponse ends a request with a status.
func (r *Request) specialResponse(status int) Result {
	if r.Captured && r.keepsHead && !r.headerSent && r.replacements == 0 {
		r.Out.Status = cmp.Or(r.Out.Status, status)
		return Abort
	}
	// As in nginx, a filter that asks for one of these gets a response.
	if (status == StatusClose || status == StatusClientClosed || status == 408) && r.replacements == 0 {
		if !r.headerSent {
			r.Out.Status, r.Out.ErrorStatus = status, 0
		}
		r.closesMain = r.closesMain || r.Captured && !r.keepsHead && !r.Interrupted()
		return Abort
	}
	if r.headerSent {
		return Abort
	}
	if answer := r.OnStatus; answer != nil {
		r.OnStatus = nil
		return answer(r)
	}
	if r.Captured && r.replacements == 0 {
		return r.endCaptured(status)
	}
	r.Out.ErrorStatus = status
	r.Out.DropType()
	switch status {
	case 400, 413, 414, 500, 501, StatusHeaderTooLarge, StatusCertificate, StatusNoCertificate, StatusPlainToTLS:
		r.KeepAlive = false
	}
	traced := r.tracedPage(status)
	if r.Scope.Core.errorPages != nil && traced == "" && !r.inErrorPage && r.uriChanges <= maxURIChanges {
		// As in nginx, a status that has no page uses up the one look too.
		r.inErrorPage = !r.Scope.Core.RecursiveErrorPages
		if page := r.errorPageFor(status); page != nil {
			if result := r.useErrorPage(page); result != Next {
				return result
			}
		}
	}
	if r.discardBody(false) != nil {
		r.KeepAlive = false
	}
	return r.sendStatusPage(traced)
}

// RefusePage gives up an error page that a header filter asked for, and that needs an upstream or a subrequest.
// nginx ends such a request before either has begun, unless one upstream's response is replaced with another's.
func (r *Request) RefusePage() Result {
	r.Logf(errlog.Error, "the error page that a header filter asked for cannot wait for an upstream or a subrequest")
	return Abort
}

// KeepHead notes that a script has set a response header. In nginx a captured subrequest then ends with the head
// as it stands, whatever its status, and no filter sees it. What is set after an internal redirect does not count.
func (r *Request) KeepHead() { r.keepsHead = r.keepsHead || !r.redirected }

// CloseMain has the client's connection closed when this captured subrequest ends.
func (r *Request) CloseMain() { r.closesMain = true }

// ClosesMain reports whether a captured subrequest ended in a way that closes the client's connection.
func (r *Request) ClosesMain() bool { return r.closesMain }

// endCaptured leaves a captured subrequest with a status and a head, but cut short.
func (r *Request) endCaptured(status int) Result {
	out := &r.Out
	seen := cmp.Or(out.Status, status)
	out.Status = seen
	out.LastModified = time.Time{}
	out.SetType("")
	out.ClearLength()
	if out.Status != 304 {
		r.DefaultType(r)
	}
	if errors.Is(r.SendHeader(), ErrResponded) {
		r.Main.Interrupt() // As in nginx, the error is the connection's.
	}
	out.Status = seen   // a header filter cannot turn a failure into a success
	r.keepsHead = false // nor is a type that it removes given again
	return Abort
}

// useErrorPage redirects internally, or returns Next for a redirect of the client.
func (r *Request) useErrorPage(page *errorPage) Result {
	if page.overwrite >= 0 {
		r.Out.ErrorStatus = page.overwrite
	}
	switch target := page.target.Eval(r); {
	case strings.HasPrefix(target, "/"):
		if r.Method != "HEAD" {
			r.Method = "GET"
		}
		path, args, _ := strings.Cut(target, "?")
		return r.Redirect(path, args)
	case strings.HasPrefix(target, "@"):
		return r.RedirectNamed(target)
	default:
		if strings.ContainsAny(target, "\r\n\x00") {
			r.Logf(errlog.Error, "error_page gave a location with a line break")
			return Status(500)
		}
		r.Out.SetLocation(target)
	}
	if s := page.overwrite; s != 301 && s != 303 && s != 307 && s != 308 {
		r.Out.ErrorStatus = 302
	}
	return Next
}

// sendStatusPage sends body, or without one nginx's page.
func (r *Request) sendStatusPage(body string) Result {
	out := &r.Out
	if body == "" {
		body = r.refreshPage()
	}
	if body == "" {
		body = r.statusPage(out.ErrorStatus)
	}
	if sentAs400(out.ErrorStatus) {
		out.ErrorStatus = 400
	}
	if body != "" {
		out.SetType("text/html")
	}
	out.ClearLength()
	out.ContentLength, out.LastModified, out.AllowRanges = int64(len(body)), time.Time{}, false
	for _, name := range [...]string{"Accept-Ranges", "Last-Modified", "ETag"} {
		out.Headers.Del(name)
	}
	if err := r.SendHeader(); err != nil {
		return Outcome(err)
	}
	// The page may be sent from a filter, under a handler that must not wait.
	return Outcome(r.Write([]byte(body), Last|Hold))
}

// pageDetails are the pages that say more than a status line.
var pageDetails = map[int]string{
	StatusHeaderTooLarge: "Request Header Or Cookie Too Large",
	StatusCertificate:    "The SSL certificate error",
	StatusNoCertificate:  "No required SSL certificate was sent",
	StatusPlainToTLS:     "The plain HTTP request was sent to HTTPS port",
}

// statusPage is nginx's page for a status, or "" where it has none.
func (r *Request) statusPage(status int) string {
	heading, detail := StatusLine(status), pageDetails[status]
	title := heading
	switch {
	case detail != "":
		title, heading, detail = "400 "+detail, StatusLine(400), "<center>"+detail+"</center>\r\n"
	case status == 302:
		title, heading = "302 Found", "302 Found"
	case status == 401:
		title, heading = "401 Authorization Required", "401 Authorization Required"
	case status < 301 || status == 304 || reasons[status] == "":
		return ""
	}
	page := "<html>\r\n<head><title>" + title + "</title></head>\r\n<body>\r\n<center><h1>" + heading +
		"</h1></center>\r\n" + detail + "<hr><center>" + r.ServerHeader() + "</center>\r\n</body>\r\n</html>\r\n"
	agent := r.Headers.Get("User-Agent")
	if r.Scope.Core.msiePadding && status >= 400 && r.Version >= HTTP10 && !strings.Contains(agent, "Opera") &&
		(strings.Contains(agent, "MSIE ") || strings.Contains(agent, "Chrome/") && !strings.Contains(agent, "Gecko/")) {
		page += strings.Repeat("<!-- a padding to disable MSIE and Chrome friendly error page -->\r\n", 6)
	}
	return page
}

// reasons are nginx's, which differ from the RFCs' here and there.
var reasons = map[int]string{
	101: "Switching Protocols",
	200: "OK", 201: "Created", 202: "Accepted", 204: "No Content", 206: "Partial Content",
	301: "Moved Permanently", 302: "Moved Temporarily", 303: "See Other", 304: "Not Modified",
	307: "Temporary Redirect", 308: "Permanent Redirect",
	400: "Bad Request", 401: "Unauthorized", 402: "Payment Required", 403: "Forbidden", 404: "Not Found",
	405: "Not Allowed", 406: "Not Acceptable", 408: "Request Time-out", 409: "Conflict", 410: "Gone",
	411: "Length Required", 412: "Precondition Failed", 413: "Request Entity Too Large",
	414: "Request-URI Too Large", 415: "Unsupported Media Type", 416: "Requested Range Not Satisfiable",
	421: "Misdirected Request", 429: "Too Many Requests",
	500: "Internal Server Error", 501: "Not Implemented", 502: "Bad Gateway",
	503: "Service Temporarily Unavailable", 504: "Gateway Time-out", 505: "HTTP Version Not Supported",
	507: "Insufficient Storage",
}

// StatusLine is the text after "HTTP/1.1 " for a status, such as "404 Not Found".
func StatusLine(status int) string {
	if status == 200 {
		return "200 OK"
	}
	return threeDigits(status) + " " + reasons[status]
}

func threeDigits(n int) string {
	text := strconv.Itoa(n)
	return "000"[:max(3-len(text), 0)] + text
}
