// Package oom tells when the kernel has killed a process for lack of memory. The victim
// only shows as killed by SIGKILL, and the kernel's log is closed to most users.
package oom

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"
)

// A large process takes this long to give its memory back, and so to be seen dead.
const dyingTakes = 20 * time.Second

// Watch follows the count of such kills in this process's cgroup, or else on the whole machine.
type Watch struct {
	root    fs.FS
	counter string
	kills   int
	latest  time.Time
}

// NewWatch takes the root of the file system.
func NewWatch(root fs.FS) *Watch {
	for _, counter := range append(cgroupCounters(root), "proc/vmstat") {
		if kills, found := read(root, counter); found {
			return &Watch{root: root, counter: counter, kills: kills}
		}
	}
	return &Watch{root: root}
}

func cgroupCounters(root fs.FS) (counters []string) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controllers, group, _ := strings.Cut(rest, ":"); controllers {
		case "":
			counters = append(counters, path.Join("sys/fs/cgroup", group, "memory.events"))
		case "memory": // version 1
			counters = append(counters, path.Join("sys/fs/cgroup/memory", group, "memory.oom_control"))
		}
	}
	return counters
}

func read(root fs.FS, counter string) (kills int, found bool) {
	content, _ := fs.ReadFile(root, counter)
	for line := range strings.Lines(string(content)) {
		if number, is := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); is {
			kills, err := strconv.Atoi(number)
			return kills, err == nil
		}
	}
	return 0, false
}

// Recent reports whether there has just been such a kill. It dates kills by its own calls, so it wants regular ones.
func (w *Watch) Recent(now time.Time) bool {
	if kills, _ := read(w.root, w.counter); kills > w.kills {
		w.kills, w.latest = kills, now
	}
	return now.Sub(w.latest) < dyingTakes
}
