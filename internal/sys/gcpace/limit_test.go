package gcpace

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupLimit(t *testing.T) {
	const groups, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/memory/"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroups":         {nil, math.MaxInt64},
		"container":          {map[string]string{groups: "0::/\n", v2 + "memory.max": "1000\n"}, 1000},
		"limit on a parent":  {map[string]string{groups: "0::/a/b\n", v2 + "a/b/memory.max": "max\n", v2 + "a/memory.max": "2000\n"}, 2000},
		"version 1":          {map[string]string{groups: "3:cpu:/x\n2:memory:/x\n", v1 + "memory.limit_in_bytes": "3000\n"}, 3000},
		"version 1, without": {map[string]string{groups: "2:memory:/\n", v1 + "memory.limit_in_bytes": "9223372036854771712\n"}, math.MaxInt64},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
