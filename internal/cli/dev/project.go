package dev

import (
	"os"
	"path/filepath"

	"gateway/internal/cli/luals"
)

// WriteProject is WriteExample with what a project of one's own also needs: a folder
// for logs, and an editor's knowledge of the API. Only the definitions are ever replaced.
func WriteProject(folder string) (written, kept []string, err error) {
	// Version control keeps no empty folder.
	extras := []starterFile{{"logs/.gitignore", "*\n!.gitignore\n"}, {".luarc.json", luals.Settings}}
	written, kept, err = writeMissing(folder, append(exampleFiles(), extras...))
	if err != nil {
		return written, kept, err
	}
	types := filepath.Join(folder, luals.Folder)
	err = os.MkdirAll(types, 0o755)
	for name, text := range luals.Definitions() {
		if err == nil {
			err = os.WriteFile(filepath.Join(types, name), []byte(text), 0o644)
		}
	}
	if err != nil {
		return written, kept, err
	}
	return append(written, types+"/"), kept, nil
}
