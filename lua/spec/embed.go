// Package spec embeds the modules that only `gateway test` has. It holds no code.
package spec

import "embed"

// Files holds the modules, such as "gateway/test.lua".
//
//go:embed *.lua busted gateway luassert
var Files embed.FS
