package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gateway/tests/harness"
)

const fileDate, fileTag = "Sun, 09 Sep 2001 01:46:40 GMT", `"3b9aca00-a"`

// site starts a server on a few files, all of fileDate.
func site(t *testing.T, directives string) *harness.Gateway {
	g := harness.New(t)
	for name, content := range map[string]string{
		"digits.txt": "0123456789", "digits.txt.gz": "zipped", "empty": "", "with/index.html": "index", "without/a <b>.txt": "x",
		"without/.hidden": "", "without/sub/f": "", "without/" + strings.Repeat("n", 60): strings.Repeat("x", 12000),
	} {
		g.Write("html/"+name, content)
	}
	err := filepath.WalkDir(g.Path("html"), func(path string, _ os.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))
	})
	if err == nil {
		err = os.Symlink("with", g.Path("html/link"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return g.Start(harness.Server(directives))
}

func TestStaticFiles(t *testing.T) {
	t.Parallel()
	g := site(t, `
		location /alias/ { alias html/with/; index none.html index.html; }
		location /zipped/ { alias html/; gzip_static on; gzip_vary on; }
		location /strict/ { alias html/; disable_symlinks on from=$document_root; }
		location /owner/ { alias html/; disable_symlinks if_not_owner; }
		location /try/ { alias html/; try_files $uri $uri/ /digits.txt =410; }
		location /app { try_files $uri /show?from=$uri; }
		location /gone { try_files $uri =410; }
		location /named { try_files $uri @back; }
		location @back { return 200 back; }
		location /show { return 200 $args; }`)
	checkVisits(t, g, []visit{
		{"/digits.txt", 200, "0123456789", "Last-Modified: " + fileDate + "\nETag: " + fileTag + "\nAccept-Ranges: bytes"},
		{"HEAD /digits.txt", 200, "", "Content-Length: 10"},
		{"/empty", 200, "", ""},
		{"POST /digits.txt", 405, anyBody, ""},
		{"POST /none", 404, anyBody, ""},
		{"DELETE /none", 405, anyBody, ""},
		{"/digits.txt/x", 404, anyBody, ""},
		{"/with?a=1", 301, anyBody, "Location: http://127.0.0.1:{{port}}/with/?a=1"},
		{"/with/", 200, "index", "Content-Type: text/html"},
		{"/without/", 403, anyBody, ""},
		{"/none/", 404, anyBody, ""},
		{"/alias/", 200, "index", ""},
		{"/zipped/digits.txt\nAccept-Encoding: gzip", 200, "zipped", "Content-Encoding: gzip\nVary: Accept-Encoding"},
		{"/zipped/digits.txt", 200, "0123456789", "Vary: Accept-Encoding"},
		{"/link/index.html", 200, "index", ""},
		{"/strict/with/", 200, "index", ""},
		{"/strict/link", 403, anyBody, ""},
		{"/owner/link/index.html", 200, "index", ""},
		{"/try/with/index.html", 200, "index", ""},
		{"/try/with/", 200, "index", ""},
		{"/try/none", 200, "0123456789", ""},
		{"/app/x?old=1", 200, "from=/app/x", ""},
		{"/gone", 410, anyBody, ""},
		{"/named", 200, "back", ""},
	})
	if got := g.Get("/strict/link/index.html"); got.Status == 200 {
		t.Error("disable_symlinks followed a link to a folder")
	}
	g.WaitLog(`open\(\) ".*/html/none" failed \(2: No such file or directory\)`)
	g.WaitLog(`directory index of ".*/html/without/" is forbidden`)
}

func TestConditionsAndRanges(t *testing.T) {
	t.Parallel()
	g := site(t, `location /one/ { alias html/; max_ranges 1; if_modified_since before; }`)
	const file, all, later = "/digits.txt\n", "0123456789", "Mon, 10 Sep 2001 00:00:00 GMT"
	checkVisits(t, g, []visit{
		{file + "If-Modified-Since: " + fileDate, 304, "", "ETag: " + fileTag},
		{file + "If-Modified-Since: " + later, 200, all, ""},
		{"/one" + file + "If-Modified-Since: " + later, 304, "", ""},
		{file + `If-None-Match: "x", W/` + fileTag, 304, "", ""},
		{file + `If-None-Match: "x"` + "\nIf-Modified-Since: " + fileDate, 200, all, ""},
		{file + "If-Match: " + fileTag, 200, all, ""},
		{file + "If-Match: W/" + fileTag, 412, anyBody, ""},
		{file + "If-Unmodified-Since: Sat, 08 Sep 2001 00:00:00 GMT", 412, anyBody, ""},
		{file + "Range: bytes=2-4", 206, "234", "Content-Range: bytes 2-4/10\nAccept-Ranges:"},
		{file + "Range: bytes=-3", 206, "789", ""},
		{file + "Range: bytes=8-99,50-", 206, "89", ""},
		{file + "Range: bytes=10-", 416, anyBody, "Content-Range: bytes */10"},
		{file + "Range: bytes=a-b", 416, anyBody, ""},
		{file + "Range: bytes=0-8,1-9", 200, all, ""},
		{file + "Range: lines=1-2", 200, all, ""},
		{file + "Range: bytes=0-0\nIf-Range: " + fileTag, 206, "0", ""},
		{file + "Range: bytes=0-0\nIf-Range: " + later, 200, all, ""},
		{"/one" + file + "Range: bytes=0-0,2-2", 200, all, ""},
		{"/empty\nRange: bytes=0-", 200, "", ""},
	})
	got := g.Get("/digits.txt", "Range: bytes=7-,0-1")
	boundary, _ := strings.CutPrefix(got.Header.Get("Content-Type"), "multipart/byteranges; boundary=")
	part := "\r\n--" + boundary + "\r\nContent-Type: text/plain\r\nContent-Range: bytes "
	got.Expect(206, part+"7-9/10\r\n\r\n789"+part+"0-1/10\r\n\r\n01\r\n--"+boundary+"--\r\n")
}

func TestAutoindex(t *testing.T) {
	t.Parallel()
	g := site(t, `autoindex on;
		location /short/ { alias html/without/; autoindex_exact_size off; }
		location /json/ { alias html/without/sub/; autoindex_format jsonp; }
		location /xml/ { alias html/without/sub/; autoindex_format xml; }`)
	long, pad := strings.Repeat("n", 60), func(n int) string { return strings.Repeat(" ", n) }
	const object = "[\r\n" + `{ "name":"f", "type":"file", "mtime":"` + fileDate + `", "size":0 }` + "\r\n]"
	checkVisits(t, g, []visit{
		{"/short/", 200, strings.Join([]string{
			"<html>", "<head><title>Index of /short/</title></head>", "<body>",
			`<h1>Index of /short/</h1><hr><pre><a href="../">../</a>`,
			`<a href="sub/">sub/</a>` + pad(47) + "09-Sep-2001 01:46       -",
			`<a href="a%20%3Cb%3E.txt">a &lt;b&gt;.txt</a>` + pad(42) + "09-Sep-2001 01:46       1",
			`<a href="` + long + `">` + long[:47] + "..&gt;</a> 09-Sep-2001 01:46     12K",
			"</pre><hr></body>", "</html>", "",
		}, "\r\n"), "Content-Type: text/html"},
		{"/json/", 200, object, "Content-Type: application/json"},
		{"/json/?callback=f.g", 200, "/* callback */\r\nf.g(" + object + ");", "Content-Type: application/javascript"},
		{"/json/?callback=a(b)c", 400, anyBody, ""},
		{"/xml/", 200, "<?xml version=\"1.0\"?>\r\n<list>\r\n" + `<file mtime="2001-09-09T01:46:40Z" size="0">f</file>` + "\r\n</list>\r\n", ""},
	})
}
