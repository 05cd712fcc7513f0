package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// OpenSSL runs the openssl program in a folder of its own.
type OpenSSL struct {
	Dir     string
	t       testing.TB
	program string
}

// NewOpenSSL skips the test if the program is missing.
func NewOpenSSL(t testing.TB) *OpenSSL {
	t.Helper()
	return &OpenSSL{t.TempDir(), t, Need(t, "openssl")}
}

// Run splits args at blanks, and returns the output. It fails the test if the program does.
func (o *OpenSSL) Run(args string, input ...byte) []byte {
	o.t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(o.program, strings.Fields(args)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = o.Dir, bytes.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		o.t.Fatalf("openssl %s: %v\n%s%s", args, err, out, &complaints)
	}
	return out
}

// Write puts a file in the folder, and returns its contents.
func (o *OpenSSL) Write(name string, contents []byte) []byte {
	o.t.Helper()
	if err := os.WriteFile(filepath.Join(o.Dir, name), contents, 0o600); err != nil {
		o.t.Fatal(err)
	}
	return contents
}

// Must returns the value of a call that has no reason to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
