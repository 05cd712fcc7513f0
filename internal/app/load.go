package app

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/modules/process"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Parse reads the configuration's files. See nginxconf.Load for what a failure leaves.
func (a *App) Parse() (*nginxconf.Tree, error) {
	tree, err := nginxconf.Load(nginxconf.Source{
		Files: a.host, Path: a.opts.ConfFile, Globals: a.opts.Globals, MapPath: a.opts.MapPath,
	})
	if err == nil && a.opts.Adjust != nil {
		err = a.opts.Adjust(tree)
	}
	return tree, err
}

func (a *App) load(host hostio.Host, report *report, test bool) (*nginxconf.Tree, *config.Config, error) {
	tree, err := a.Parse()
	if err != nil {
		return tree, nil, err
	}
	folder, _ := filepath.Split(a.opts.ConfFile)
	cfg, err := config.Load(tree.Nodes, modulesWith(a.opts.Extension), config.Options{
		Prefix: a.opts.Prefix, ConfPrefix: folder, Host: host, Test: test, Mounting: a.opts.Mounting, Privileged: a.owned.privileged,
		Log:      errlog.New(errlog.Target{Sink: report, Level: errlog.Notice}),
		ErrorLog: a.opts.ErrorLog, Sink: a.opts.Sink, Errors: a.monitor.Errors(), Stats: &a.stats, Names: a.opts.Names,
	}, a.Config())
	return tree, cfg, err
}

// Test checks the configuration and the Lua that it names, and starts nothing.
// Whatever it finds is written to the console.
func (a *App) Test() (*nginxconf.Tree, error) {
	level := errlog.Notice
	if a.opts.Quiet {
		level = errlog.Warn
	}
	return a.check(a.host, a.newReport(level), true)
}

func (a *App) check(host hostio.Host, report *report, test bool) (*nginxconf.Tree, error) {
	tree, cfg, err := a.load(host, report, test)
	if err != nil {
		report.fail(err)
		return tree, err
	}
	report.settle(nil)
	cfg.Close()
	return tree, nil
}

// Preamble is what must be known of a configuration before anything runs: Go
// cannot fork, nor change its time zone once goroutines use it.
type Preamble struct {
	Daemon bool
	// Single is `master_process off`.
	Single bool
	// Zone is the value of `env TZ=...`, or "".
	Zone string
}

// Preamble reads ahead. A configuration that cannot be read gives the zero
// value, and is left for Start to report.
func (a *App) Preamble() (p Preamble) {
	tree, err := a.Parse()
	if err != nil {
		return p
	}
	p.Daemon = strings.EqualFold(mainArgument(tree, "daemon", cmp.Or(os.Getenv(process.DaemonVariable), "on")), "on")
	p.Single = strings.EqualFold(mainArgument(tree, "master_process", "on"), "off")
	for _, n := range tree.Nodes {
		if zone, ok := strings.CutPrefix(strings.Join(n.Args, " "), "TZ="); ok && n.Name == "env" {
			p.Zone = cmp.Or(p.Zone, zone)
		}
	}
	return p
}

func mainArgument(tree *nginxconf.Tree, name, otherwise string) string {
	i := slices.IndexFunc(tree.Nodes, func(n *nginxconf.Node) bool { return n.Name == name && len(n.Args) == 1 })
	if i < 0 {
		return otherwise
	}
	return tree.Nodes[i].Args[0]
}

// Signal sends sig to the gateway named in the pid file, and writes any failure
// to the console. A reload is not asked for unless the configuration loads; the
// other signals need only its pid directive.
func (a *App) Signal(sig syscall.Signal) error {
	report := a.newReport(errlog.Warn)
	tree, err := a.Parse()
	if err != nil {
		report.fail(err)
		return err
	}
	if sig == syscall.SIGHUP {
		if _, err := a.check(readOnlyHost{a.host}, report, false); err != nil {
			return err
		}
	}
	path := mainArgument(tree, "pid", process.DefaultPidFile)
	if !filepath.IsAbs(path) {
		path = a.opts.Prefix + path
	}
	err = signalPidFile(path, sig)
	if err != nil {
		_, _ = fmt.Fprintf(a.opts.Console, "nginx: [error] %v\n", err)
	}
	return err
}

func signalPidFile(path string, sig syscall.Signal) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return &hostio.Error{Call: `open() "` + path + `"`, Err: err}
	}
	// Zero and below would signal whole groups of processes.
	pid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || pid <= 0 {
		return fmt.Errorf(`invalid PID number %.40q in "%s"`, strings.TrimSpace(string(text)), path)
	}
	if err := syscall.Kill(int(pid), sig); err != nil {
		return &hostio.Error{Call: fmt.Sprintf("kill(%d, %d)", pid, int(sig)), Err: err}
	}
	return nil
}

// readOnlyHost lets a configuration load without creating its logs and folders.
type readOnlyHost struct{ hostio.Host }

func (readOnlyHost) OpenLog(string) (*os.File, error) { return os.OpenFile(os.DevNull, os.O_WRONLY, 0) }

func (readOnlyHost) MakeDir(string) error { return nil }
