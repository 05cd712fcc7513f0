package dav

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/uri"
)

func isCollection(name string) bool { return strings.HasSuffix(name, "/") }

// climbs reports whether a URI leads out of its root, as "/files../x" does under `location /files { alias /srv/; }`.
func climbs(r *httpcore.Request, path string) bool {
	return slices.Contains(strings.Split(strings.TrimPrefix(path, r.DocumentRoot()), "/"), "..")
}

func created(r *httpcore.Request) httpcore.Result {
	r.Out.SetLocation(uri.Escape(r.URI, uri.Path))
	return httpcore.Status(201)
}

// depthIsOneOf is true too if the request names no depth.
func depthIsOneOf(r *httpcore.Request, allowed ...string) bool {
	depth, given := r.Headers.Lookup("Depth")
	return !given || slices.Contains(allowed, depth)
}

func (c *settings) put(r *httpcore.Request, path string) httpcore.Result {
	if isCollection(r.URI) {
		return refuse(r, 409, "cannot PUT to a collection")
	}
	if r.Headers.Has("Content-Range") {
		return refuse(r, 501, "PUT with range is unsupported")
	}
	if err := r.ReadBody(); err != nil {
		return httpcore.Outcome(err)
	}
	body := r.Body
	if body == nil {
		if r.BodyDiscarded() || r.IsSubrequest() && r.ContentLength != 0 {
			return refuse(r, 500, "PUT request body is unavailable")
		}
		body = httpcore.NewBody(nil)
	}
	old, absent := os.Stat(path)
	if absent == nil && old.IsDir() {
		return refuse(r, 409, `"%s" could not be created (21: Is a directory)`, path)
	}
	var modified time.Time
	if seconds, ok := httpdate.Parse(r.Headers.Get("Date")); ok {
		modified = time.Unix(seconds, 0)
	}
	if c.createPath {
		if err := makeFolders(filepath.Dir(path), c.access); err != nil {
			return notWritten(r, path, err)
		}
	}
	if err := writeFile(path, body.Reader(), c.access, modified); err != nil {
		return notWritten(r, path, err)
	}
	if absent != nil {
		return created(r)
	}
	return httpcore.Status(204)
}

func (c *settings) delete(r *httpcore.Request, path string) httpcore.Result {
	// Empty segments, which `merge_slashes off` leaves, add no depth.
	if depth := len(strings.FieldsFunc(r.URI, func(c rune) bool { return c == '/' })); depth < c.deleteDepth {
		return refuse(r, 409, "insufficient URI depth:%s to DELETE", strconv.Itoa(depth))
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return failure(r, "lstat()", path, err, 409)
	case err != nil:
		return failure(r, "lstat()", path, err, 404)
	case info.IsDir() && !isCollection(r.URI):
		return refuse(r, 409, `DELETE "%s" failed (21: Is a directory)`, path)
	case info.IsDir() && !depthIsOneOf(r, "infinity"):
		return refuse(r, 400, `"Depth" header must be infinity`)
	case !depthIsOneOf(r, "0", "infinity"):
		return refuse(r, 400, `"Depth" header must be 0 or infinity`)
	}
	if err := os.RemoveAll(filepath.Clean(path)); err != nil {
		return failure(r, "unlink()", path, err, 404)
	}
	return httpcore.Status(204)
}

func (c *settings) makeCollection(r *httpcore.Request, path string) httpcore.Result {
	if !isCollection(r.URI) {
		return refuse(r, 409, "MKCOL can create a collection only")
	}
	path = filepath.Clean(path)
	if err := makeFolder(path, c.access); err != nil {
		return failure(r, "mkdir()", path, err, 409)
	}
	return created(r)
}
