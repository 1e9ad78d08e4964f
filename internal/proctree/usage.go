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

// Trees returns the trees of some of this process's children, from one look at all processes. Orphans that
// this process has inherited stay in the tree whose session they are in. Zombies stay too, for their times.
func Trees(roots []int) map[int]Tree {
	self, trees, children := os.Getpid(), map[int]Tree{}, map[int][]Process{}
	for _, p := range everyProcess() {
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
