package memory

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheTightestLimitCounts(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  Room
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"}, Room{1000 << 10, 600 << 10}},
		"a parent's": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "5000\n",
			"sys/fs/cgroup/a/memory.current": "4000\n", "sys/fs/cgroup/a/memory.stat": "active_file 7\ninactive_file 500\n",
		}, Room{5000, 1500}},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		}, Room{9000, 8000}},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:   1000 kB\nMemFree: 1 kB\nMemAvailable:  600 kB\n")}}
		for path, content := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(content)}
		}
		assert.Equal(t, c.want, measure(root), name)
	}
}
