package tests

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestWebDAV(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/keep", "kept")
	g.Write("store/file", "stored")
	g.Start(harness.Server(`dav_methods PUT DELETE MKCOL COPY MOVE; dav_access group:rw all:r; min_delete_depth 2;
		location /deep/ { create_full_put_path on; }
		location /read/ { dav_methods off; }
		location /alias { alias store/; }`))
	large := strings.Repeat("x", 100000)
	g.Do("PUT", "/deep/a/f", "old").Expect(201, "")
	g.Do("PUT", "/deep/a/f", large, "Date: Thu, 18 Nov 2010 11:27:35 GMT").Expect(204, "")
	for name, want := range map[string]fs.FileMode{"html/deep/a": 0o775, "html/deep/a/f": 0o664} {
		if got := harness.Must(os.Stat(g.Path(name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
	checkVisits(t, g, []visit{
		{"PUT /missing/f", 500, anyBody, ""},
		{"PUT /read/f", 405, anyBody, ""},
		{"PUT /deep/a", 409, anyBody, ""},
		{"PUT /keep\nContent-Range: bytes 0-1/2", 501, anyBody, ""},
		{"MKCOL /new%20one/", 201, "", "Location: http://127.0.0.1:{{port}}/new%20one/"},
		{"MKCOL /new%20one/", 405, anyBody, ""},
		{"COPY /deep/\nDestination: /copy/", 201, "", ""},
		{"/copy/a/f", 200, large, "Last-Modified: Thu, 18 Nov 2010 11:27:35 GMT"},
		{"MOVE /copy/a/f\nDestination: /keep\nOverwrite: F", 412, anyBody, ""},
		{"MOVE /copy/a/f\nDestination: http://127.0.0.1/moved/f", 204, "", ""},
		{"/copy/a/f", 404, anyBody, ""},
		{"/moved/f", 200, large, ""},
		{"COPY /keep\nDestination: /keep", 403, anyBody, ""},
		{"COPY /deep/\nDestination: /deep/a/b/", 403, anyBody, ""},
		{"MOVE /deep/a/\nDestination: /deep/", 403, anyBody, ""},
		{"COPY /keep\nDestination: /../out", 400, anyBody, ""},
		{"COPY /alias/file\nDestination: /alias../html/keep", 400, anyBody, ""},
		{"PUT /alias../html/keep", 403, anyBody, ""},
		{"DELETE /deep/", 409, anyBody, ""},
		{"DELETE /deep/a", 409, anyBody, ""},
		{"/deep/a/f", 200, large, ""},
		{"DELETE /deep/a/", 204, "", ""},
		{"DELETE /deep/a/", 404, anyBody, ""},
	})
	upload := g.Dial()
	harness.Must(upload.Write([]byte("PUT /keep HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\npart")))
	_ = upload.Close()
	g.WaitLog("prematurely closed")
	g.Get("/keep").Expect(200, "kept")
	checkRefusals(t, inServer, `dav_access group:w;`, `invalid value "group:w"`, `dav_methods LOCK;`, `invalid value "LOCK"`)
}

func TestFailedFolderCopyKeepsTheDestination(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/real/file", "new")
	g.Write("html/old/kept", "old")
	if err := os.Symlink("real", g.Path("html/link")); err != nil {
		t.Fatal(err)
	}
	g.Start(harness.Server(`dav_methods COPY MOVE; disable_symlinks on;`))
	checkVisits(t, g, []visit{
		{"COPY /link/\nDestination: /old/", 403, anyBody, ""},
		{"/old/kept", 200, "old", ""},
		{"COPY /real/\nDestination: /old/", 201, "", ""},
		{"/old/kept", 404, anyBody, ""},
		{"MOVE /old/\nDestination: /real/", 201, "", ""},
		{"/real/file", 200, "new", ""},
	})
	if left := harness.Must(os.ReadDir(g.Path("html"))); len(left) != 2 {
		t.Errorf("the root holds %v", left)
	}
}
