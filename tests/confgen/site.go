package confgen

import (
	_ "embed"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Prelude begins the http block that cases go in.
//
//go:embed prelude.conf
var Prelude string

// LastRequest follows each request on its connection. Its reply shows that the
// connection was kept and is in step, and has what log_by_lua noted.
const LastRequest = "GET / HTTP/1.0\r\nHost: last.test\r\n\r\n"

const fileDate = "Wed, 01 Jan 2020 00:00:00 GMT"

// WriteFiles writes the files that cases refer to, below a prefix.
func WriteFiles(prefix string) error {
	files := map[string]string{"conf/users": "ann:{PLAIN}pw\n"}
	for _, name := range []string{"index.html", "f.txt", "a/index.html", "a/f.txt", "a/f.json", "a/f g.txt", "a/x.php", "a/b/f.txt",
		"b/f.txt", "b/index.html", "b/a/f.txt", "c/f.txt", "d/e/f.txt"} {
		files["html/"+name] = "the file " + name + strings.Repeat(".", 12) + "\n"
	}
	for name, content := range files {
		path := filepath.Join(prefix, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	date, err := http.ParseTime(fileDate)
	if err != nil {
		return err
	}
	return filepath.WalkDir(filepath.Join(prefix, "html"), func(path string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, date, date)
	})
}
