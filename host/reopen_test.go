package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"gateway/host"
)

func TestReopenStartsARotatedLogAgain(t *testing.T) {
	t.Parallel()
	s := start(t, `server { location / { content_by_lua_block { ngx.log(ngx.WARN, "after rotation") ngx.print("ok") } } }`, host.Options{})
	s.serve(s.host.Server())
	log := filepath.Join(s.Prefix, "logs", "error.log")
	if err := os.Rename(log, log+".1"); err != nil {
		t.Fatal(err)
	}
	s.host.Reopen()
	s.Get("/").Expect(200, "ok")
	s.WaitLog("after rotation")
}
