// Package spec embeds the example's specs. It holds no code.
package spec

import "embed"

// Files holds the specs, which `gateway test` looks for in spec/.
//
//go:embed *.lua
var Files embed.FS
