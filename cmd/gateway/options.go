package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// options is nginx's command line.
type options struct {
	help, version, build, test, dump, quiet bool

	signal, prefix, errorLog, confFile, globals string
}

var signalNames = map[string]syscall.Signal{
	"stop": syscall.SIGTERM, "quit": syscall.SIGQUIT, "reopen": syscall.SIGUSR1, "reload": syscall.SIGHUP,
}

// parseOptions follows nginx, not Go's flag package: letters may be run together,
// and a value may follow its letter with no space.
func parseOptions(args []string) (*options, error) {
	o := new(options)
	switches := map[byte]*bool{'?': &o.help, 'h': &o.help, 'v': &o.version, 'V': &o.build, 't': &o.test, 'T': &o.dump, 'q': &o.quiet}
	values := map[byte]struct {
		into  *string
		needs string
	}{
		's': {&o.signal, "parameter"}, 'g': {&o.globals, "parameter"}, 'p': {&o.prefix, "directory name"},
		'e': {&o.errorLog, "file name"}, 'c': {&o.confFile, "file name"},
	}
	for i := 0; i < len(args); i++ {
		letters, ok := strings.CutPrefix(args[i], "-")
		switch {
		case letters == "-help" || letters == "-version":
			letters = letters[1:2]
		case !ok || strings.HasPrefix(letters, "-"):
			return nil, fmt.Errorf(`invalid option: "%s"`, args[i])
		}
		for letters != "" {
			letter := letters[0]
			letters = letters[1:]
			value, takesValue := values[letter]
			switch {
			case switches[letter] != nil:
				*switches[letter] = true
			case !takesValue:
				return nil, fmt.Errorf(`invalid option: "%c"`, letter)
			case letters != "":
				*value.into, letters = letters, ""
			case i+1 < len(args):
				i++
				*value.into = args[i]
			default:
				return nil, fmt.Errorf(`option "-%c" requires %s`, letter, value.needs)
			}
		}
	}
	if _, known := signalNames[o.signal]; o.signal != "" && !known {
		return nil, fmt.Errorf(`invalid option: "-s %s"`, o.signal)
	}
	return o, nil
}

// locate makes the prefix and the configuration's path absolute, with their defaults.
func locate(prefix, confFile string) (absolutePrefix, absoluteConf string, err error) {
	if prefix == "" {
		prefix = installedPrefix()
	}
	prefix, err = filepath.Abs(prefix)
	if err != nil {
		return "", "", err
	}
	prefix = strings.TrimSuffix(prefix, "/") + "/"
	if confFile == "" {
		confFile = "conf/nginx.conf"
	}
	if !filepath.IsAbs(confFile) {
		confFile = prefix + confFile
	}
	return prefix, confFile, nil
}

// installedPrefix returns PREFIX if the program, or the link that it was started
// by, is in PREFIX/sbin beside a PREFIX/conf. Otherwise it is the current folder.
func installedPrefix() string {
	// Either may fail, and then names no such folder.
	called, _ := exec.LookPath(os.Args[0])
	actual, _ := os.Executable()
	for _, program := range []string{called, actual} {
		folder, _ := filepath.Abs(filepath.Dir(program))
		prefix := filepath.Dir(folder)
		if info, err := os.Stat(filepath.Join(prefix, "conf")); err == nil && info.IsDir() && filepath.Base(folder) == "sbin" {
			return prefix
		}
	}
	return "."
}
