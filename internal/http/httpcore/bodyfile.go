package httpcore

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"gateway/internal/config"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tempfile"
)

// SpillBody appends data to the temporary file of body, which it makes if need be. It leaves Size alone.
func (r *Request) SpillBody(body *Body, data []byte) error {
	if body.File == nil && r.createBodyFile(body) != nil {
		return ErrBodyStorage
	}
	if _, err := body.File.Write(data); err != nil {
		r.Logf(errlog.Crit, `pwrite() "%s" failed %s`, body.File.Name(), errlog.Errno(err))
		return ErrBodyStorage
	}
	return nil
}

// createBodyFile logs its failure. The file goes with the request, unless client_body_in_file_only keeps it.
func (r *Request) createBodyFile(body *Body) error {
	c := &r.Scope.Core
	file, err := CreateTemp(r.Scope.Config, c.BodyTempPath)
	if err != nil {
		r.Logf(errlog.Crit, `open() "%s" failed %s`, cmp.Or(c.BodyTempPath, r.Scope.Config.Path(bodyTempDir)), errlog.Errno(err))
		return err
	}
	body.File, body.unnamed = file, true
	r.OnEnd(CleanerFunc(func(*Request) {
		// A script may have closed or moved the file, as it may in nginx.
		_ = file.Close()
		if c.BodyInFile != BodyFileKeep {
			_ = os.Remove(file.Name())
		}
	}))
	switch c.BodyInFile {
	case BodyFileOff:
		r.Logf(errlog.Warn, "a client request body is buffered to a temporary file %s", file.Name())
	case BodyFileKeep:
		return r.linkBodyFile(body)
	}
	return nil
}

func (r *Request) linkBodyFile(body *Body) error {
	err := tempfile.Link(body.File)
	if err != nil {
		r.Logf(errlog.Crit, `link() "%s" failed %s`, body.File.Name(), errlog.Errno(err))
	}
	body.unnamed = err != nil
	return err
}

// BodyFileName returns a path at which the body can be opened, or "" if it is not in a file.
func (r *Request) BodyFileName() string {
	if r.Body == nil || r.Body.File == nil {
		return ""
	}
	if r.Body.unnamed {
		_ = r.linkBodyFile(r.Body) // Opening the path fails then, where "" would pass for no body.
	}
	return r.Body.File.Name()
}

// CreateTemp creates an unnamed file in folder ("" is that of request bodies), for the caller to close.
func CreateTemp(c *config.Config, folder string) (*os.File, error) {
	file, err := tempfile.Create(cmp.Or(folder, c.Path(bodyTempDir)))
	if folder == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		return tempfile.Create(os.TempDir())
	}
	return file, err
}
