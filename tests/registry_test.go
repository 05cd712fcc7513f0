package tests

import (
	"encoding/json"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"gateway/tests/harness"
)

func TestRegistryCommand(t *testing.T) {
	t.Parallel()
	const rows, beats = "cube:v1:shared:cube_proxy:registry", "cube:v1:shared:cube_proxy:heartbeat"
	r := harness.StartRedis(t, "--requirepass", "secret")
	url := "redis://:secret@" + r.Addr
	beat := func(id string, age time.Duration) {
		r.Client.ZAdd(t.Context(), beats, redis.Z{Member: id, Score: float64(time.Now().Add(-age).UnixMilli())})
	}
	r.Client.HSet(t.Context(), rows, "old", `{"node_ip":"a"}`, "new", `{"node_ip":"b"}`, "silent\x1b[2J", "not json")
	beat("old", time.Hour)
	if got := harness.Run(t, "registry", "--redis", url); got.Code != 1 || !strings.Contains(got.Stdout, "0 of 3 alive") {
		t.Errorf("with none alive: %+v", got)
	}

	watch := harness.Spawn(t, harness.Command(t, "registry", "--redis", url, "--watch", "--interval", "10ms", "--max-age", "30m"))
	watch.WaitOutput(`0 of 3 alive`)
	beat("lost", 0)
	watch.WaitOutput(`0 of 4 alive`)
	beat("new", 0)
	watch.WaitOutput(`1 of 4 alive`)
	watch.Signal(syscall.SIGINT)
	got := watch.Wait()
	for _, want := range []string{
		`new +alive +\d+\.\ds ago +\{"node_ip":"b"\}`, `old +dead +36\d\d\.\ds ago`, `lost +dead .*\(beat without a row\)`,
		`"silent\\x1b\[2J" +dead +never +\(row without a beat\) "not json"`,
	} {
		if got.Code != 0 || !regexp.MustCompile(want).MatchString(got.Stdout) {
			t.Errorf("status %d, and no %s in the listing", got.Code, want)
		}
	}

	var listing struct {
		Alive   int
		Proxies []struct{ ID, Problem string }
	}
	out := harness.Run(t, "registry", "--redis", url, "--json", "--max-age", "30m").Stdout
	if err := json.Unmarshal([]byte(out), &listing); err != nil || listing.Alive != 1 || listing.Proxies[0].Problem != "beat without a row" {
		t.Errorf("--json gave %s, %v", out, err)
	}
	for id, want := range map[string]int{"new": 0, "old": 1, "lost": 1, "absent": 1, "": 2} {
		got := harness.Run(t, "registry", "--redis", "redis://secret@"+r.Addr, "--max-age", "30m", "--id", id)
		if got.Code != want || id != "" && !strings.Contains(got.Stdout, "of 1 alive") {
			t.Errorf("--id %q: %+v", id, got)
		}
	}
	if got := harness.Run(t, "registry", "--redis", url, "--rows", "other", "--beats", "other"); got.Code != 1 {
		t.Errorf("other keys: %+v", got)
	}
	if got := harness.Run(t, "registry", "--redis", r.Addr); got.Code != 2 || !strings.Contains(got.Stderr, "NOAUTH") {
		t.Errorf("without the password: %+v", got)
	}
}
