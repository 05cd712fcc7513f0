package luart

// Pinned holds Lua files by absolute path. Handlers and modules are read when they
// are first used, so without it a file that breaks on disk can break a running worker.
type Pinned map[string][]byte

// Pin makes handlers and require take these files' text from memory. Call it
// before any Lua runs.
func (rt *Runtime) Pin(files Pinned) { rt.pinned = files }

func (p Pinned) read(path string) ([]byte, *Error) {
	if p != nil {
		if source, ok := p[absolute(path)]; ok {
			return skipPreamble(source), nil
		}
	}
	return readScript(path)
}

// Compile compiles one of the files without running it.
func (p Pinned) Compile(path string) *Error {
	_, err := FileChunk(path).load(codeSource{pinned: p})
	return err
}
