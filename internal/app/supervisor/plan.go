package supervisor

import (
	"errors"
	"os"
	"runtime/debug"
	"slices"

	"gateway/internal/sys/hostio"
)

// plan is one configuration as root saw it. It is both the list of what a child
// without root may ask for, and all that the next child needs to load it again.
type plan struct {
	id       int
	settings Settings
	// failure is why root could not load it.
	failure       error
	files, globs  map[string]reply
	logs, folders map[string]bool
	dicts         map[string]dict

	// trusted is set if the child that first loaded it had the supervisor's rights.
	trusted bool
	code    map[string][]byte
	// codeSize is the bytes in code.
	codeSize int
	// rootCode is code as it was when that child gave up root, or nil.
	rootCode map[string][]byte
}

type dict struct {
	memory  *os.File
	carried bool
}

// maxCode bounds the Lua that a child can make its supervisor keep.
const maxCode = 128 << 20

func newPlan(id int, trusted bool) *plan {
	return &plan{
		id: id, trusted: trusted, files: map[string]reply{}, globs: map[string]reply{},
		logs: map[string]bool{}, folders: map[string]bool{}, dicts: map[string]dict{}, code: map[string][]byte{},
	}
}

func readFile(path string) reply {
	data, err := hostio.Direct{}.ReadFile(path)
	r := failed(err)
	r.Data = slices.Clone(data) // without the room that reading left
	return r
}

func glob(pattern string) reply {
	paths, err := hostio.Direct{}.Glob(pattern)
	r := failed(err)
	r.Paths = paths
	return r
}

// carryDicts shares the dictionaries that keep their name and size, as nginx does.
func (p *plan) carryDicts(old *plan) {
	for name, size := range p.settings.Dicts {
		if old != nil && old.dicts[name].memory != nil && old.settings.Dicts[name] == size {
			p.dicts[name] = dict{old.dicts[name].memory, true}
		}
	}
}

// closeDicts lets go of those that kept, which may be nil, does not share.
func (p *plan) closeDicts(kept *plan) {
	for name, d := range p.dicts {
		if kept == nil || kept.dicts[name].memory != d.memory {
			_ = d.memory.Close() // A draining configuration keeps its mapping.
		}
	}
}

// keep records Lua. What a child without root sends is never run as root: it is not
// added to rootCode, nor to a plan whose every line may be.
func (p *plan) keep(path string, text []byte, confined bool) {
	size := p.codeSize + len(text) - len(p.code[path])
	if _, known := p.code[path]; !known {
		size += len(path)
	}
	if size <= maxCode && !(confined && p.trusted && p.rootCode == nil) {
		p.code[path], p.codeSize = text, size
	}
}

// survey has root load the configuration on disk for itself, opening and starting nothing.
func (p *plan) survey(load func(hostio.Host) (Settings, error)) {
	p.settings, p.failure = load(surveyHost{p})
	debug.FreeOSMemory()
}

// surveyHost notes what a load asks for.
type surveyHost struct{ *plan }

func remember(answers map[string]reply, key string, find func(string) reply) reply {
	if _, known := answers[key]; !known {
		answers[key] = find(key)
	}
	return answers[key]
}

func (h surveyHost) ReadFile(path string) ([]byte, error) {
	r := remember(h.files, path, readFile)
	return slices.Clone(r.Data), r.err()
}

func (h surveyHost) Glob(pattern string) ([]string, error) {
	r := remember(h.globs, pattern, glob)
	return slices.Clone(r.Paths), r.err()
}

func (h surveyHost) OpenLog(path string) (*os.File, error) {
	h.logs[path] = true
	return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
}

func (h surveyHost) MakeDir(path string) error {
	h.folders[path] = true
	return nil
}

func (surveyHost) Listen(hostio.ListenSpec) (*os.File, error) { return nil, errors.ErrUnsupported }

func (surveyHost) Remove(string) error { return errors.ErrUnsupported }
