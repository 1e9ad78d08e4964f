//go:build linux

package proctree

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The unit of times in /proc, on every architecture that agents run on.
const clockTick = 10 * time.Millisecond

// Tree is a process with its descendants.
type Tree []Process

// Trees returns the trees of some of this process's children. Orphans that this process has
// inherited stay in the tree whose session they are in. Zombies stay too, for their times.
func Trees(roots []int) map[int]Tree {
	self, trees, children := os.Getpid(), map[int]Tree{}, map[int][]Process{}
	for _, p := range glanceBelow(self) {
		switch {
		case p.parent != self:
			children[p.parent] = append(children[p.parent], p)
		case slices.Contains(roots, p.PID):
			trees[p.PID] = append(trees[p.PID], p)
		case slices.Contains(roots, p.session):
			trees[p.session] = append(trees[p.session], p)
		}
	}
	for root, tree := range trees {
		for i := 0; i < len(tree); i++ {
			tree = append(tree, children[tree[i].PID]...)
		}
		trees[root] = tree
	}
	return trees
}

// glanceBelow has a process's descendants, at a cost that does not grow with the machine's other processes. It can
// miss one whose sibling exits meanwhile, so it is for measuring only. A kernel that lists no children gives all processes.
func glanceBelow(root int) (found []Process) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return everyProcess()
	}
	seen := map[int]bool{} // a child can move to another thread's list
	for pids := childrenOf(root); len(pids) > 0; pids = pids[1:] {
		if p, exists := read(pids[0]); exists && !seen[p.PID] {
			seen[p.PID], found, pids = true, append(found, p), append(pids, childrenOf(p.PID)...)
		}
	}
	return found
}

func childrenOf(pid int) (children []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(tasks) // none, if it has gone
	for _, thread := range threads {
		list, _ := os.ReadFile(tasks + thread.Name() + "/children")
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// ProcessorTime is what the tree had used when it was found, with the children that it had reaped.
func (t Tree) ProcessorTime() (total time.Duration) {
	for _, p := range t {
		total += time.Duration(p.ticks) * clockTick
	}
	return total
}

// MemoryBytes is the tree's resident memory, with each page divided among all processes that share it.
// The kernel walks their page tables for it, which takes some milliseconds for each GiB.
func (t Tree) MemoryBytes() (total int64) {
	for _, p := range t {
		total += memoryOf(p.PID)
	}
	return total
}

func memoryOf(pid int) int64 {
	rollup, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup")
	if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found {
		number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		kibibytes, _ := strconv.ParseInt(number, 10, 64)
		return kibibytes << 10
	}
	p, _ := read(pid) // it has gone, or this is a sandbox that tells no more than this
	return p.pages * int64(os.Getpagesize())
}
