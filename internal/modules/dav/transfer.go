package dav

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
)

// destinationURI returns the decoded path of a Destination header, or what is wrong with it.
func destinationURI(header, scheme, host string) (path, problem string) {
	const invalid = `client sent invalid "Destination" header: "%s"`
	if !strings.HasPrefix(header, "/") {
		rest, ok := strings.CutPrefix(header, scheme+"://")
		slash := strings.IndexByte(rest, '/')
		if !ok || slash < 0 || host == "" {
			return "", invalid
		}
		if authority := rest[:slash]; !httphead.EqualFold(authority, host) && !httphead.HasPrefixFold(authority, host+":") {
			return "", `"Destination" URI "%s" is handled by different repository than the source URI`
		}
		header = rest[slash:]
	}
	path, _, safe := uri.SplitInternal(header)
	if !safe {
		return "", invalid
	}
	return path, ""
}

// destination maps the Destination header to a file, through the root or alias of the source. Its result is Next or a refusal.
func destination(r *httpcore.Request) (string, httpcore.Result) {
	header, given := r.Headers.Lookup("Destination")
	if !given {
		return "", refuse(r, 400, `client sent no "Destination" header`)
	}
	target, problem := destinationURI(header, r.Scheme(), r.Host)
	if problem != "" {
		return "", refuse(r, 400, problem, header)
	}
	if isCollection(target) != isCollection(r.URI) {
		return "", refuse(r, 409, `both URI "%s" and "Destination" URI "%s" should be either collections or non-collections`, r.URI, header)
	}
	source := r.URI
	r.URI = target
	path, _ := r.Filename() // it did not fail for the source
	r.URI = source
	alias := r.Scope.Alias()
	if alias != nil && (alias.Match == httpcore.MatchRegex || !strings.HasPrefix(target, alias.Name)) || climbs(r, path) {
		return "", refuse(r, 400, `"Destination" URI "%s" is outside the alias of the source URI`, header)
	}
	return filepath.Clean(path), httpcore.Next
}

// transfer is COPY and MOVE.
func (c *settings) transfer(r *httpcore.Request, from string) httpcore.Result {
	to, refusal := destination(r)
	overwrite, given := r.Headers.Lookup("Overwrite")
	keep, moves := httphead.EqualFold(overwrite, "F"), r.Method == "MOVE"
	switch {
	case refusal != httpcore.Next:
		return refusal
	case moves && !depthIsOneOf(r, "infinity"):
		return refuse(r, 400, `"Depth" header must be infinity`)
	case !depthIsOneOf(r, "0", "infinity"):
		return refuse(r, 400, `"Depth" header must be 0 or infinity`)
	case given && !keep && !httphead.EqualFold(overwrite, "T"):
		return refuse(r, 400, `client sent invalid "Overwrite" header: "%s"`, overwrite)
	}
	switch old, err := os.Lstat(to); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return failure(r, "lstat()", to, err, 404)
	case old.IsDir() && !isCollection(r.URI):
		return refuse(r, 409, `"%s" could not be %sed to collection "%s"`, r.URI, r.Method, r.Headers.Get("Destination"))
	case keep:
		return refuse(r, 412, `"%s" could not be created (17: File exists)`, to)
	}
	info, err := os.Lstat(from)
	from = filepath.Clean(from)
	switch {
	case err != nil:
		return failure(r, "lstat()", from, err, 404)
	case info.IsDir() && !isCollection(r.URI):
		return refuse(r, 400, `"%s" is collection`, r.URI)
	case within(from, to) || within(to, from):
		return refuse(r, 403, `"%s" and "Destination" URI "%s" overlap`, r.URI, r.Headers.Get("Destination"))
	case info.IsDir():
		return transferFolder(r, from, to, moves)
	case moves:
		err = c.moveFile(r, from, to)
	default:
		err = copyFile(r, from, to)
	}
	if err != nil {
		return notWritten(r, to, err)
	}
	return httpcore.Status(204)
}

// within reports whether path is outer or lies below it, by whatever links.
func within(path, outer string) bool {
	info, err := os.Stat(outer)
	if err != nil {
		return false
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(folder, filepath.Base(path))
	}
	for ; ; path = filepath.Dir(path) {
		if other, err := os.Stat(path); err == nil && os.SameFile(info, other) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

func (c *settings) moveFile(r *httpcore.Request, from, to string) error {
	if err := makeFolders(filepath.Dir(to), c.access); err != nil {
		return err
	}
	if err := os.Rename(from, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := copyFile(r, from, to); err != nil {
		return err
	}
	return os.Remove(from)
}

// transferFolder removes the old destination, and the source of a move, only when the new one is whole.
func transferFolder(r *httpcore.Request, from, to string, moves bool) httpcore.Result {
	spare := filepath.Join(filepath.Dir(to), ".dav"+rand.Text())
	old, copied := spare+".old", spare+".new"
	var err error
	if moves {
		err = replace(from, to, old)
	}
	if !moves || errors.Is(err, syscall.EXDEV) {
		err = copyFolder(r, from, copied)
		if err == nil {
			err = replace(copied, to, old)
		}
		if err == nil && moves {
			err = os.RemoveAll(from)
		}
	}
	if err := cmp.Or(err, os.RemoveAll(copied), os.RemoveAll(old)); err != nil {
		return failure(r, "copying to", to, err, 404)
	}
	return httpcore.Status(201)
}

// replace renames from, and leaves what was at to in aside. After a failure all is as it was.
func replace(from, to, aside string) error {
	if err := os.Rename(to, aside); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(from, to)
	} else if err != nil {
		return err
	}
	err := os.Rename(from, to)
	if err != nil {
		return cmp.Or(os.Rename(aside, to), err)
	}
	return nil
}
