package devredis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alicebob/miniredis/v2/server"
)

// version is the Redis whose scripting this follows.
const (
	version       = "7.0.15"
	versionNumber = 0x07000f
)

func (e *extension) role(out *server.Peer, words []string) {
	if len(words) > 1 {
		out.WriteError(wrongNumber(words[0]))
		return
	}
	out.WriteLen(3)
	out.WriteBulk("master")
	out.WriteInt(0)
	out.WriteLen(0)
}

// info leaves out a section that it does not know, as Redis does.
func (e *extension) info(out *server.Peer, words []string) {
	var shown []string
	for _, section := range []struct{ name, lines string }{
		{"Server", "redis_version:" + version + "\nredis_mode:standalone"},
		{"Clients", fmt.Sprint("connected_clients:", e.server.ClientsLen())},
		{"Persistence", "loading:0"},
		{"Stats", fmt.Sprint("total_connections_received:", e.server.TotalConnections(), "\ntotal_commands_processed:", e.server.TotalCommands())},
		{"Replication", "role:master\nconnected_slaves:0\nmaster_failover_state:no-failover\nmaster_repl_offset:0"},
		{"Cluster", "cluster_enabled:0"},
	} {
		if len(words) == 1 || slices.ContainsFunc(words[1:], func(word string) bool {
			return slices.Contains([]string{"all", "default", "everything", strings.ToLower(section.name)}, strings.ToLower(word))
		}) {
			shown = append(shown, "# "+section.name+"\n"+section.lines+"\n")
		}
	}
	out.WriteBulk(strings.ReplaceAll(strings.Join(shown, "\n"), "\n", "\r\n"))
}
