// Package lua holds the Lua that is built into the binary: the bundled libraries
// under lib, and the example's scripts under example. It has no logic.
package lua

import (
	"embed"
	"io/fs"
)

//go:embed lib
var lib embed.FS

// Libraries returns the bundled modules, such as "resty/redis.lua".
func Libraries() fs.FS {
	libraries, _ := fs.Sub(lib, "lib") // Only a malformed name fails.
	return libraries
}
