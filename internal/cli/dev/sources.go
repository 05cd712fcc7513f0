package dev

import (
	"os"
	"path/filepath"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/sys/hostio"
)

// maxFolders bounds the search for Lua files, since each folder takes a watch.
const maxFolders = 1000

// sources is the text of one load: the configuration and all the Lua that it may
// run. It does not change once it is read.
type sources struct {
	files luart.Pinned
	// scripts are the files that are Lua, and handlers those of them that a directive names.
	scripts, handlers []string
	inline            []inlineScript
	// used are the handlers, and the scripts that they require by name.
	used map[string]bool
}

// inlineScript is Lua that is written in the configuration.
type inlineScript struct {
	// pos is the place in its chunk's name, and first the line on which the code starts.
	pos   nginxconf.Pos
	first int
	code  string
}

func (s *Session) readSources(tree *nginxconf.Tree) *sources {
	r := &sourceReader{Session: s, sources: &sources{files: luart.Pinned{}}, visited: map[string]bool{}}
	for _, file := range tree.Files {
		r.files[filepath.Clean(file.Path)] = []byte(file.Text)
	}
	var folders []string
	nginxconf.Walk(tree.Nodes, func(n *nginxconf.Node) {
		code := 0
		if strings.HasPrefix(n.Name, "set_by_lua") {
			code = 1
		}
		switch {
		case strings.HasSuffix(n.Name, "_by_lua_block"):
			r.inline = append(r.inline, inlineScript{n.Pos, n.Pos.Line, n.Script})
		case code >= len(n.Args):
		case strings.HasSuffix(n.Name, "_by_lua"):
			r.inline = append(r.inline, inlineScript{n.Pos, n.Lines[1+code], n.Args[code]})
		case strings.HasSuffix(n.Name, "_by_lua_file"):
			fixed, _, varies := strings.Cut(n.Args[code], "$")
			if varies {
				folders = append(folders, filepath.Dir(s.underPrefix(fixed+"name")))
				break
			}
			path := s.underPrefix(fixed)
			s.watcher.watchFile(path)
			if r.read(path) {
				r.handlers = append(r.handlers, path)
			}
		case n.Name == "lua_package_path":
			folders = append(folders, s.packageFolders(n.Args[0])...)
		}
	})
	// A script may add to package.path, so the whole project is searched, last.
	for _, folder := range append(folders, filepath.Clean(s.opts.Prefix)) {
		s.watcher.watchFile(folder)
		r.search(folder)
	}
	r.findUsed()
	return r.sources
}

func (s *Session) underPrefix(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.opts.Prefix, path)
}

func (s *Session) packageFolders(path string) (folders []string) {
	path = strings.NewReplacer("${prefix}", s.opts.Prefix, "$prefix", s.opts.Prefix).Replace(path)
	for template := range strings.SplitSeq(path, ";") {
		fixed, _, _ := strings.Cut(template, "?")
		if folder, err := filepath.Abs(filepath.Dir(fixed + "name")); err == nil && template != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

type sourceReader struct {
	*Session
	*sources
	visited map[string]bool
}

func (r *sourceReader) read(path string) bool {
	if r.files[path] != nil {
		return true
	}
	// Reading a pipe would never end.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := hostio.Direct{}.ReadFile(path)
	if err == nil {
		r.files[path], r.scripts = text, append(r.scripts, path)
	}
	return err == nil
}

// search reads the Lua below a folder, nearest first. Each folder is watched
// before it is listed, so that no save falls between the two.
func (r *sourceReader) search(root string) {
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		folder := queue[0]
		real, err := filepath.EvalSymlinks(folder)
		if err != nil || r.visited[folder] || r.visited[real] && folder != root {
			continue
		}
		if len(r.visited) >= maxFolders {
			r.terminal.adjusted(root + " has too many folders: the deepest are not watched")
			return
		}
		r.visited[folder], r.visited[real] = true, true
		r.watcher.watchLuaFolder(real)
		entries, _ := os.ReadDir(folder) // What cannot be listed cannot be edited.
		for _, entry := range entries {
			path, isLink := filepath.Join(folder, entry.Name()), entry.Type()&os.ModeSymlink != 0
			switch {
			case isIgnored(path):
			case isLua(path):
				if r.read(path) && isLink {
					r.watcher.watchFile(path)
				}
			case entry.IsDir() || isLink && isFolder(path):
				queue = append(queue, path)
			}
		}
	}
}

func isLua(path string) bool { return strings.HasSuffix(path, ".lua") }

// isIgnored covers version control, and editors' lock and swap files.
func isIgnored(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, ".") || name == "node_modules"
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
