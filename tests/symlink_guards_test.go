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
		{"/on?name=real/", 404, anyBody, ""},
		{"/on?name=link", 404, anyBody, ""},
		{"/off?name=link", 204, "", ""},
	})
}

func TestLogsNamedByClients(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("sites/known/page", "")
	g.Write("sites/linked/page", "")
	g.Write("logs/target", "")
	if err := os.Symlink("target", g.Path("logs/linked.log")); err != nil {
		t.Fatal(err)
	}
	g.Start(harness.Server(`root sites/$arg_site; disable_symlinks on; access_log logs/$arg_site.log short; return 204;`,
		`log_format short $status;`))
	for _, site := range []string{"unknown", "linked", "known"} {
		g.Get("/?site="+site).Expect(204, "")
	}
	g.WaitFile("logs/known.log", "204")
	g.WaitLog(`testing ".*/sites/unknown" existence failed`)
	g.WaitLog(`open\(\) ".*/linked.log" failed`)
	if written := g.Read("logs/unknown.log") + g.Read("logs/target"); written != "" {
		t.Errorf("logged %q", written)
	}
}
