package tempfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsInItsFolderOnlyOnceLinked(t *testing.T) {
	for name, create := range map[string]func(string) (*os.File, error){
		"usual":    Create,
		"unlinked": func(folder string) (*os.File, error) { return createUnlinked(filepath.Join(folder, "1")) },
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			file, err := create(folder)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = file.Close() }()
			_, _ = file.WriteString("before ")
			if entries, _ := os.ReadDir(folder); len(entries) != 0 {
				t.Errorf("the folder has %v", entries)
			}
			if err := Link(file); err != nil {
				t.Fatal(err)
			}
			_, _ = file.WriteString("after")
			if text, err := os.ReadFile(file.Name()); string(text) != "before after" {
				t.Errorf("got %q, %v", text, err)
			}
		})
	}
}
