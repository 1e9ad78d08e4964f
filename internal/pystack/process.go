//go:build linux

package pystack

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// state is a thread's state, as in proc_pid_stat(5).
type state byte

const (
	gone    state = 0
	running state = 'R'
	asleep  state = 'S'
)

func (s state) stopped() bool { return s == 'T' || s == 't' }

// process keeps its main thread's stat open, which is fast, and never means a later process with the same id.
type process struct {
	pid  int
	stat *os.File
}

func openProcess(pid int) process {
	stat, _ := os.Open(fmt.Sprintf("/proc/%d/task/%[1]d/stat", pid)) // without it, the state is gone
	return process{pid, stat}
}

func (p process) state() state {
	var line [64]byte
	n, err := unix.Pread(int(p.stat.Fd()), line[:], 0)
	if err != nil {
		return gone
	}
	s, _ := parseStat(line[:n])
	return s
}

func parseStat(line []byte) (s state, parent int) {
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:]) // the name may hold anything
	if len(fields) < 2 || bytes.ContainsAny(fields[0], "ZX") {
		return gone, 0
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	return state(fields[0][0]), parent
}

// family is all processes' children, as last read. Readers share it, or each of a node's ranks would read about all the others.
var family struct {
	sync.Mutex
	children  map[int][]int
	goodUntil time.Time
}

// childrenByParent reads anew after ten times as long as it took, or a second.
func childrenByParent() map[int][]int {
	family.Lock()
	defer family.Unlock()
	began := time.Now()
	if began.Before(family.goodUntil) {
		return family.children
	}
	entries, _ := os.ReadDir("/proc") // not every kernel lists a process's children
	family.children = map[int][]int{}
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			line, _ := os.ReadFile(procPath(child, "stat"))
			_, parent := parseStat(line)
			family.children[parent] = append(family.children[parent], child)
		}
	}
	family.goodUntil = began.Add(min(10*time.Since(began), time.Second))
	return family.children
}

// descendants lists a process's nearest descendants, parents first.
func descendants(pid int) []int {
	const enough = 64
	children := childrenByParent()
	found := slices.Clone(children[pid])
	for i := 0; i < len(found) && len(found) < enough; i++ {
		found = append(found, children[found[i]]...)
	}
	return found[:min(len(found), enough)]
}

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }
