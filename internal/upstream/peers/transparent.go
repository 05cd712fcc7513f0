package peers

import "gateway/internal/config"

var bindsTransparently = config.NewState[bool]()

// BindsTransparently reports whether any block connects from an address that need not be the
// machine's, which takes a privilege.
func BindsTransparently(c *config.Config) bool { return *bindsTransparently.Of(c) }
