// Package harness runs the real gateway binary, and the real servers around it,
// for end-to-end tests. It owns processes, ports and temporary folders, and
// imports nothing from the product: a test sees only what a user would.
//
// A typical test:
//
//	g := harness.Start(t, harness.Server(`location / { return 200 "hi"; }`))
//	g.Get("/").Expect(200, "hi")
//
// GATEWAY_TEST_BINARY names a binary to test in place of a fresh build.
package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because a loaded machine is slow, and
// costs nothing when a test passes.
const Patience = 90 * time.Second

// Eventually waits until done reports true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Need returns the path of a program. If it is missing the test is skipped, or
// failed when CI=true.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, filepath.Join("/usr/sbin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, program+" is not installed")
	return ""
}

// Missing skips the test for want of something, or fails it when CI=true.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	return root
}

// Binary returns the path of the gateway, built once per run, and with the race
// detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	must(t, err)
	return path
}

// TempDir is like t.TempDir, but has no symbolic links, is short enough for Unix
// sockets, and can be entered by the user that a gateway started as root becomes.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gw")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	resolved, err := filepath.EvalSymlinks(dir)
	must(t, err)
	return resolved
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir, nil
		}
		if filepath.Dir(dir) == dir {
			return "", errors.New("no go.mod above the working directory")
		}
		dir = filepath.Dir(dir)
	}
	return "", err
})

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GATEWAY_TEST_BINARY"); path != "" {
		return path, nil
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// `go test` keys its cache on the folders that a test reads, so listing them
	// makes a change to the product run the tests again.
	for _, dir := range []string{"cmd", "internal", "lua", "conf"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
	// A fixed path lets the linker skip its work when nothing has changed.
	path, args := filepath.Join(root, "bin", "test", "gateway"), []string{"build", "-buildvcs=false", "-pgo=off"}
	if Race {
		path, args = filepath.Join(root, "bin", "race", "gateway"), append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "-o", path, "./cmd/gateway")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the gateway: %w\n%s", err, out)
	}
	return path, nil
})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
