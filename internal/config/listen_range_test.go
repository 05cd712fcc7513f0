package config

import (
	"fmt"
	"testing"

	"gateway/internal/config/nginxconf"
)

func TestListenPortRanges(t *testing.T) {
	for text, want := range map[string]string{
		"81-83": "81 83 3", "127.0.0.1:5-5": "5 5 1", "[::1]:65534-65535": "65534 65535 2",
		"83-81": "", "127.0.0.1:1-65536": "", "127.0.0.1:0-1": "", "127.0.0.1:1-": "", "127.0.0.1:1-2-3": "",
	} {
		got := ""
		if specs, err := ListenAddresses(&nginxconf.Node{Name: "listen", Args: []string{text}}, "80"); err == nil {
			got = fmt.Sprint(specs[0].Addr.Port(), specs[len(specs)-1].Addr.Port(), len(specs))
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
