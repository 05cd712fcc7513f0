package redisclient

import (
	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
)

// Named returns the server of a client that has just one and finds it by name,
// and how that name is resolved. Otherwise the settings are nil.
func (c *Client) Named() (dial.Target, *resolver.Settings) {
	target, problem := dial.ReadTarget(c.options.Addrs, 0)
	if c.options.Mode != Single || problem != "" || target.Name == "" {
		return target, nil
	}
	return target, &c.options.Names
}
