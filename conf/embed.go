// Package conf embeds the example's configuration. It holds no code.
package conf

import "embed"

// Files holds nginx.conf and mime.types.
//
//go:embed nginx.conf mime.types
var Files embed.FS
