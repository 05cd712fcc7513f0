package dev

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/valyala/fasthttp"

	"gateway/conf"
	"gateway/lua/example"
	"gateway/lua/example/spec"
)

// Where lua/example/router.lua looks for the demo backend.
const (
	exampleRoutes  = "example:routes"
	exampleService = "demo"
)

// WriteExample lays the example out in folder. It lists the files that it wrote,
// and those that it kept because they were there already.
func WriteExample(folder string) (written, kept []string, err error) {
	return writeMissing(folder, exampleFiles())
}

// starterFile is a file of a new project, with its path in there.
type starterFile struct{ path, text string }

func exampleFiles() (files []starterFile) {
	for _, part := range []struct {
		folder string
		files  embed.FS
	}{{"conf", conf.Files}, {"lua/example", example.Files}, {"spec", spec.Files}} {
		entries, _ := part.files.ReadDir(".") // Embedded files cannot fail to be read.
		for _, entry := range entries {
			text, _ := part.files.ReadFile(entry.Name())
			files = append(files, starterFile{filepath.Join(part.folder, entry.Name()), string(text)})
		}
	}
	return files
}

func writeMissing(folder string, files []starterFile) (written, kept []string, err error) {
	for _, file := range files {
		path := filepath.Join(folder, file.path)
		switch err := writeNew(path, []byte(file.text)); {
		case err == nil:
			written = append(written, path)
		case errors.Is(err, fs.ErrExist):
			kept = append(kept, path)
		default:
			return written, kept, err
		}
	}
	return written, kept, nil
}

func writeNew(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// isExample reports whether the project in folder began as the example, and so needs the demo backend.
func isExample(folder string) bool {
	router, _ := os.ReadFile(filepath.Join(folder, "lua", "example", "router.lua")) // Most projects have none.
	return bytes.Contains(router, []byte(exampleRoutes))
}

// backend is the service that the example routes to.
type backend struct {
	addr     string
	listener net.Listener
}

func startBackend() (*backend, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		_, _ = fmt.Fprintf(ctx, "Hello from the demo backend: %s %s\n", ctx.Method(), ctx.RequestURI())
	}}
	go func() { _ = server.Serve(listener) }() // It ends when the listener is closed.
	return &backend{addr: listener.Addr().String(), listener: listener}, nil
}

// register routes the example's default service to the backend.
func (b *backend) register(server redisServer) error {
	return runCommands(server, []command{{"the demo backend's route", []string{"HSET", exampleRoutes, exampleService, b.addr}}})
}

func (b *backend) close() { _ = b.listener.Close() }
