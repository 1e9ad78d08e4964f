// Package memory says how much memory a process on Linux could still take.
package memory

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
)

// PrefetchBytes is how much one Prefetch asks for.
const PrefetchBytes = 128

// Room is a node's memory, or a container's if that has less. Available counts caches that can be dropped.
type Room struct{ Total, Available int64 }

// Spare is what may be taken for long, which leaves a twentieth to everything else.
func (r Room) Spare() int64 { return max(r.Available-r.Total/20, 0) }

// Measure returns zeros where there is no /proc.
func Measure() Room { return measure(os.DirFS("/")) }

// The files of a control group, in its two versions.
var versions = []struct{ controller, top, limit, used, cache string }{
	{"", "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"},
	{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"},
}

func measure(root fs.FS) Room {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name)
		return string(data)
	}
	system := read("proc/meminfo")
	room := Room{numberAfter(system, "MemTotal:") << 10, numberAfter(system, "MemAvailable:") << 10}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, v := range versions {
			if len(fields) < 3 || fields[1] != v.controller {
				continue
			}
			// Any group above may have the limit, and in a container only the top is there.
			for group := path.Join(v.top, fields[2]); strings.HasPrefix(group, v.top); group = path.Dir(group) {
				if limit := numberAfter(read(path.Join(group, v.limit)), ""); limit > 0 {
					used := numberAfter(read(path.Join(group, v.used)), "") - numberAfter(read(path.Join(group, "memory.stat")), v.cache+" ")
					room = Room{min(room.Total, limit), min(room.Available, limit-max(used, 0))}
				}
			}
		}
	}
	return room
}

// numberAfter reads the first line that has a prefix, and returns 0 if no number follows that.
func numberAfter(text, prefix string) int64 {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			number, _ := strconv.ParseInt(word, 10, 64)
			return number
		}
	}
	return 0
}
