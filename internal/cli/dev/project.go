package dev

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"gateway/internal/cli/luals"
)

// WriteProject is WriteExample with what a project of one's own also needs: a folder
// for logs, and an editor's knowledge of the API. Only the definitions are ever replaced.
func WriteProject(folder string) (written, kept []string, err error) {
	written, kept, err = WriteExample(folder)
	if err != nil {
		return written, kept, err
	}
	// Version control keeps no empty folder.
	for _, file := range [][2]string{{"logs/.gitignore", "*\n!.gitignore\n"}, {".luarc.json", luals.Settings}} {
		path := filepath.Join(folder, file[0])
		switch err := writeNew(path, []byte(file[1])); {
		case err == nil:
			written = append(written, path)
		case errors.Is(err, fs.ErrExist):
			kept = append(kept, path)
		default:
			return written, kept, err
		}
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
