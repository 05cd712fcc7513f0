package dev

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gateway/internal/app/status"
	"gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
	"gateway/internal/timer/clock"
)

// bareConfig stands in for the configuration of a project that has only modules.
const bareConfig = "events {}\nhttp {}\n"

// Rig is the surroundings of `gateway test`. They are a Session's, except that every port is the
// system's choice, nothing real is within reach, and they can be put back as they were. It owns
// the process's clock, fence and default resolver. Only its network and its log may be used concurrently.
type Rig struct {
	*Network
	Log *Log

	session *Session
	served  ownSockets
	// busyLimit ends a handler that spins, unless the configuration has a limit.
	busyLimit time.Duration
	gateway   *instance
	saved     chan struct{}
	scripts   []string
}

// NewRig starts the surroundings. opts.RedisPort is led to Redis, not listened on. With no
// opts.ConfFile there is no server. If watch is set, Saved reports changes to the project.
func NewRig(opts Options, busyLimit time.Duration, watch bool) (*Rig, error) {
	r := &Rig{Network: newNetwork(opts), Log: new(Log), busyLimit: busyLimit, saved: make(chan struct{}, 1)}
	opts.RedisPort, opts.Status = 0, "off"
	r.session = &Session{opts: opts, began: time.Now()}
	steps := []func() error{r.openFolder, r.session.loadEnvironment, r.session.setStage}
	if watch {
		steps = append(steps, r.watch)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			r.Close()
			return nil, err
		}
	}
	stage, answer := r.session.stage, r.answer
	r.redis = stage.redis
	stage.dns.others.Store(&answer)
	netio.Confine(r.admit)
	// LuaSocket asks the system.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp4", stage.dns.addr.String())
	}}
	return r, nil
}

func (r *Rig) openFolder() (err error) {
	s := r.session
	s.scratch, err = os.MkdirTemp("", "gateway-test-")
	if err != nil {
		return err
	}
	s.onClose(func() { _ = os.RemoveAll(s.scratch) })
	nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	s.onClose(func() { _ = nowhere.Close() })
	s.terminal = newTerminal(nowhere, s.opts.Prefix)
	if s.opts.ConfFile != "" {
		return nil
	}
	s.opts.ConfFile = s.scratch + "/nginx.conf"
	return os.WriteFile(s.opts.ConfFile, []byte(bareConfig), 0o600)
}

func (r *Rig) watch() error {
	s := r.session
	if err := s.openWatcher(); err != nil {
		return err
	}
	for _, path := range slices.Concat(s.opts.Seeds, s.opts.EnvFiles) {
		path, _ = filepath.Abs(path) // It has been read, so there is a current folder.
		s.watcher.watchFile(path)
	}
	go s.watcher.run(func() {
		select {
		case r.saved <- struct{}{}:
		default:
		}
	})
	return nil
}

// Saved has a value once a file of the project has changed.
func (r *Rig) Saved() <-chan struct{} { return r.saved }

// Scripts lists the project's Lua files, once StartShell has read the configuration.
func (r *Rig) Scripts() []string { return r.scripts }

func (r *Rig) findScripts(tree *nginxconf.Tree) {
	if r.scripts == nil {
		r.scripts = slices.DeleteFunc(r.session.readSources(tree).scripts, func(path string) bool { return !r.Owns(path) })
	}
}

// Owns reports whether a file is the project's, and not one of the system's libraries.
func (r *Rig) Owns(path string) bool {
	opts := r.session.opts
	inside := func(folder string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/") }
	return inside(opts.Prefix) || inside(filepath.Dir(opts.ConfFile)) ||
		slices.ContainsFunc(opts.Paths, func(m redirection) bool { return inside(m.to) })
}

// RedisAddr is where Redis answers whatever the drills.
func (r *Rig) RedisAddr() string { return r.session.stage.embedded.addr() }

// Drill carries out one of the status page's actions.
func (r *Rig) Drill(name string) error {
	_, err := r.session.stage.act(name)
	if errors.Is(err, status.ErrNoSuchAction) {
		return errors.New(`unknown drill "` + name + `": there are move-redis, move-redis-empty, freeze-redis, thaw-redis, fail-dns and restore-dns`)
	}
	return err
}

// Reset stops the gateway, and puts back the clock, the log, DNS and Redis with its seeds.
func (r *Rig) Reset() error {
	st := r.session.stage
	first, now := redisRange.Addr().Next(), st.redis.current.Load()
	// Otherwise a connection that a spec has opened for all its tests is kept.
	if r.gateway != nil || now.ip != first || now.frozen() {
		r.Stop()
		fresh, err := startRelay(first, st.embedded)
		if err != nil {
			return err
		}
		st.redis.current.Swap(fresh).close()
		st.redis.left.Swap(nil).close()
	}
	clock.Reset()
	r.Log.clear()
	st.dns.failing.Store(false)
	if err := st.empty(); err != nil {
		return err
	}
	return r.session.seed()
}

// Close stops everything.
func (r *Rig) Close() {
	r.Stop()
	r.session.Close()
}
