// Package example embeds the example's scripts. It holds no code.
package example

import "embed"

// Files holds the scripts, which the example's configuration looks for in lua/example.
//
//go:embed *.lua
var Files embed.FS
