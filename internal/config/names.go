package config

import "gateway/internal/net/resolver"

var names = NewSettings[resolver.Settings](nil)

// Names returns how the block resolves names at run time. The resolve module
// sets it; proxies and cosockets read it.
func (s *Scope) Names() *resolver.Settings { return names.Of(s) }

func (c *Config) seedNames(previous *Config) {
	if c.Names == nil && previous != nil {
		c.Names = previous.Names
	} else if c.Names == nil {
		c.Names = new(resolver.Env)
	}
	*c.Main.Names() = c.Names.Defaults()
}
