package app

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"gateway/internal/app/supervisor"
	"gateway/internal/config"
	"gateway/internal/modules/process"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
	"gateway/internal/upstream/peers"
)

// ownedProcess applies the main context to the process itself.
type ownedProcess struct {
	link       *supervisor.Link // nil if it has no supervisor
	privileged bool             // root started it

	mu      sync.Mutex
	account *process.Account // the user it has become, if any
	// transparent is set if it kept the right to connect from any address when it did.
	transparent bool
	pidFile     hostio.PidFile
}

func (p *ownedProcess) apply(c *config.Config) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := process.Of(c)
	account, err := p.accountToBecome(s)
	if err != nil {
		return err
	}
	transparent := peers.BindsTransparently(c)
	if transparent && p.account != nil && !p.transparent {
		return errors.New(`adding "transparent" to a "*_bind" directive needs a restart`)
	}
	if s.WorkingDirectory != "" {
		if err := os.Chdir(c.Path(s.WorkingDirectory)); err != nil {
			return &hostio.Error{Call: `chdir("` + s.WorkingDirectory + `")`, Err: err}
		}
	}
	// As in nginx, a limit that cannot be had is no reason not to serve.
	for _, err := range setLimits(s) {
		c.Main.Log.Logf(errlog.Alert, "%v", err)
	}
	if account != nil {
		if err := p.become(account, transparent); err != nil {
			return fmt.Errorf(`%w (requests are to run as "%s"; "user root;" keeps root)`, err, account.Name)
		}
	}
	if p.link == nil {
		if err := p.pidFile.Write(c.Path(s.PidFile)); err != nil {
			return err
		}
	}
	fitMemory(c)
	redirectStandardError(c)
	return nil
}

// accountToBecome returns nil if the process is to stay as it is.
func (p *ownedProcess) accountToBecome(s *process.Settings) (*process.Account, error) {
	wanted := s.User
	switch {
	case !p.privileged || !s.Master && p.account == nil:
		return nil, nil
	case wanted == nil:
		wanted = process.Nobody()
	}
	switch {
	case p.account != nil && (wanted.UID != p.account.UID || wanted.GID != p.account.GID):
		return nil, fmt.Errorf(`changing the user from "%s" to "%s" needs a restart`, p.account.Name, wanted.Name)
	case p.account != nil || wanted.UID == 0:
		return nil, nil
	case p.link == nil:
		return nil, errors.New(`switching "master_process" on needs a restart`)
	}
	return wanted, nil
}

// become gives up root for good, on every thread. The supervisor keeps it.
func (p *ownedProcess) become(account *process.Account, transparent bool) error {
	if err := p.link.Confine(account.UID); err != nil {
		return err
	}
	if err := syscall.Setgroups(account.Groups); err != nil {
		return &hostio.Error{Call: fmt.Sprintf("initgroups(%s, %d)", account.Name, account.GID), Err: err}
	}
	if err := syscall.Setgid(account.GID); err != nil {
		return &hostio.Error{Call: fmt.Sprintf("setgid(%d)", account.GID), Err: err}
	}
	setUser := func() error {
		if err := syscall.Setuid(account.UID); err != nil {
			return &hostio.Error{Call: fmt.Sprintf("setuid(%d)", account.UID), Err: err}
		}
		p.account, p.transparent = account, transparent
		return nil
	}
	if transparent {
		return hostio.KeepTransparency(setUser)
	}
	return setUser()
}

func (p *ownedProcess) release() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pidFile.Remove()
}

// redirectStandardError sends what scripts and their children write there to the
// error log, as nginx does.
func redirectStandardError(c *config.Config) {
	if c == nil || c.LogsToStandardError {
		return
	}
	log := c.Main.Log
	if file := log.FirstFile(); file != nil {
		if err := file.CopyTo(syscall.Stderr); err != nil {
			log.Logf(errlog.Alert, "dup2(STDERR) failed %s", errlog.Errno(err))
		}
	}
}
