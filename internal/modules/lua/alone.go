package lua

import (
	"gateway/internal/config"
	"gateway/internal/luart"
)

// Process is how Lua ends a process that is its only worker, as under master_process off.
type Process struct {
	// Exit is os.exit, and Quit is ngx.process.signal_graceful_exit, which must not wait.
	Exit func(status int)
	Quit func()
	// Listens is false for a script, such as OpenResty's resty command runs. That keeps no
	// request waiting, so the watchdog's default limits do not apply.
	Listens bool
}

// OwnProcess gives the process to the Lua of a configuration that has not started.
func OwnProcess(c *config.Config, p Process) {
	for _, m := range running(c) {
		limits := m.settings.limits
		if !p.Listens && limits == luart.DefaultLimits {
			limits = luart.Limits{}
		}
		m.api.Quit = p.Quit
		m.runtime.OwnProcess(p.Exit, limits)
	}
}
