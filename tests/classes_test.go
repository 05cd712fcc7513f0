package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// A userdata made by hand would be shared by all workers, and hide the Lua values in it.
func TestOnlyClassesMakeUserData(t *testing.T) {
	t.Parallel()
	byHand := regexp.MustCompile(`LUserData\{|NewUserData\(|new\(\w+\.LUserData\)`)
	internal := filepath.Join(harness.Root(t), "internal")
	err := filepath.WalkDir(internal, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || inFolder(path, filepath.Join(internal, "luart")) {
			return err
		}
		source, err := os.ReadFile(path)
		if byHand.Match(source) {
			t.Errorf("%s makes a userdata without lval.Class", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
