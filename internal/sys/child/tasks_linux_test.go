package child

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupRoomIsTheTightestOnTheWayUp(t *testing.T) {
	t.Parallel()
	for want, files := range map[int]map[string]string{
		math.MaxInt: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/pids.max": "max\n"},
		60:          {"proc/self/cgroup": "3:cpu:/x\n2:pids:/a\n", "sys/fs/cgroup/pids/a/pids.max": "100\n", "sys/fs/cgroup/pids/a/pids.current": "40\n"},
		5: {
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/pids.max": "100\n",
			"sys/fs/cgroup/pids.max": "500\n", "sys/fs/cgroup/pids.current": "495\n",
		},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupRoom(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
