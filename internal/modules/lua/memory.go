package lua

import (
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/ngx/api"
)

func setMemoryLimit(l *config.Loader, n *nginxconf.Node) error {
	const smallest = 16 << 20
	size, ok := nginxconf.ParseSize(n.Args[0])
	if !ok || size != 0 && size < smallest {
		return n.Errorf(`invalid lua_memory_limit "%s": it must be 0, or a size of at least 16m`, n.Args[0])
	}
	// http and stream share the heap, so the lower of their limits holds.
	if api := ngxapi.ConfigOf(l.Config); size != 0 && (api.MemoryLimit == 0 || size < api.MemoryLimit) {
		api.MemoryLimit = size
	}
	return nil
}
