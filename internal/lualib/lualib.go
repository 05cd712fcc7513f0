// Package lualib lists the require() modules that are written in Go and need no
// request or configuration. Those that do are rows of ngxapi.
package lualib

import (
	"strings"

	"gateway/internal/lualib/cjson"
	"gateway/internal/luart"
)

// Modules returns the native modules. They are found before any file.
func Modules() []luart.Module {
	return []luart.Module{
		{Name: "cjson", Open: cjson.Open},
		{Name: "cjson.safe", Open: cjson.OpenSafe},
	}
}

// AlwaysBundled reports the bundled Lua modules that are found before any file,
// because their originals need the FFI or C.
func AlwaysBundled(name string) bool {
	return name == "resty.core" || strings.HasPrefix(name, "resty.core.")
}
