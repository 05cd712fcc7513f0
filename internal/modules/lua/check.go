package lua

import (
	"errors"
	"io/fs"
	"slices"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/lualib/ffi"
	"gateway/internal/luart"
	"gateway/internal/luart/survey"
	"gateway/internal/sys/errlog"
)

// check is -t: it compiles the handlers, and then surveys what they require.
func (m *machine) check(l *config.Loader, rt *luart.Runtime) error {
	var failures []error
	for _, h := range m.handlers {
		failures = append(failures, h.check(l))
	}
	// The first two may set package.path and globals for the others.
	var ordered []*handler
	var scripts []survey.Script
	first := []*handler{m.settings.init, m.settings.initWorker}
	for i, h := range slices.Concat(first, m.handlers) {
		if h != nil && h.chunk != nil && (i < len(first) || !slices.Contains(first, h)) {
			ordered, scripts = append(ordered, h), append(scripts, h.chunk.Script(h.pos.File, h.firstLine))
		}
	}
	for _, finding := range rt.Survey(scripts, ffi.NewSurvey()) {
		pos, message := ordered[finding.Handler].pos, finding.Message+", reached from the handler"
		if finding.Fatal {
			failures = append(failures, &nginxconf.Error{Pos: pos, Message: message})
		} else {
			l.Logf(errlog.Warn, pos, "%s", message)
		}
	}
	return errors.Join(failures...)
}

// check compiles the handler for -t. A missing file is only a warning, since it
// may be in place by the time it is needed.
func (h *handler) check(l *config.Loader) error {
	if h.chunk == nil {
		return nil
	}
	err := h.chunk.Compile()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		l.Logf(errlog.Warn, h.pos, "%s", err.Message)
		return nil
	}
	return &nginxconf.Error{Pos: h.pos, Message: "Lua code does not compile: " + err.Message}
}
