package tests

import (
	"os"
	"testing"

	"gateway/tests/harness"
)

func TestFileConditionsObeyDisableSymlinks(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/real", "")
	if err := os.Symlink("real", g.Path("html/link")); err != nil {
		t.Fatal(err)
	}
	const test = `if (-f $document_root/$arg_name) { return 204; } return 404;`
	g.Start(harness.Server(`location /on { disable_symlinks on;` + test + `} location /off {` + test + `}`))
	checkVisits(t, g, []visit{
		{"/on?name=real", 204, "", ""},
		{"/on?name=link", 404, anyBody, ""},
		{"/off?name=link", 204, "", ""},
	})
}
