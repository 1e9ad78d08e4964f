//go:build linux

// Package proctree finds, measures and ends every process of a job, and no other.
package proctree

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// Process is one process. Its start time tells it from a later one with the same id.
type Process struct {
	PID    int
	parent int
	start  string
	dead   bool // a zombie

	session int
	ticks   int64 // of processor time, with its reaped children's
	pages   int64 // that are resident
}

// read reports false for a process that is gone.
func read(pid int) (Process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Process{}, false
	}
	// The fields of proc_pid_stat(5) after the name, which may hold anything.
	const state, parent, session, userTime, systemTime, childrenUserTime, childrenSystemTime = 0, 1, 3, 11, 12, 13, 14
	const threads, start, resident = 17, 19, 21
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= resident {
		return Process{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(string(fields[field]), 10, 64)
		return n
	}
	// A process whose first thread has exited shows as a zombie while the others run.
	dead := bytes.ContainsAny(fields[state], "ZX") && string(fields[threads]) == "1"
	return Process{
		PID: pid, parent: int(number(parent)), start: string(fields[start]), dead: dead, session: int(number(session)), pages: number(resident),
		ticks: number(userTime) + number(systemTime) + number(childrenUserTime) + number(childrenSystemTime),
	}, true
}

// Signal signals the process, unless it has ended.
func (p Process) Signal(signal syscall.Signal) {
	handle, err := os.FindProcess(p.PID) // a pidfd, which pins the process that is checked next
	if err != nil {
		return
	}
	defer handle.Release()
	if now, found := read(p.PID); found && now.start == p.start {
		_ = handle.Signal(signal) // it may still end first
	}
}

// Descendants lists the living descendants of this process, parents first, but for the spared children and
// theirs. spared is called after the search, so that it also covers a child that was started meanwhile.
func Descendants(spared func() []int) []Process {
	self := os.Getpid()
	skipped := sync.OnceValue(spared)
	return family(func(p Process) bool { return p.parent == self && !slices.Contains(skipped(), p.PID) })
}

// Children lists the living children of this process.
func Children() []Process {
	self := os.Getpid()
	return slices.DeleteFunc(everyProcess(), func(p Process) bool { return p.parent != self || p.dead })
}

// HasChildren reports whether this process has a child that is not spared, even a dead one. A living descendant
// always has one above it, so while nobody reaps, no process can slip through by forking.
func HasChildren(spared func() []int) bool {
	all, self := everyProcess(), os.Getpid()
	skipped := spared()
	return slices.ContainsFunc(all, func(p Process) bool { return p.parent == self && !slices.Contains(skipped, p.PID) })
}

func everyProcess() []Process {
	entries, _ := os.ReadDir("/proc") // whatever could be read is all there is to go by
	var all []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, found := read(pid); found {
				all = append(all, p)
			}
		}
	}
	return all
}

// family lists the living processes that are founders or descend from one.
func family(isFounder func(Process) bool) []Process {
	var members []Process
	children := map[int][]Process{}
	for _, p := range everyProcess() {
		if !p.dead && isFounder(p) {
			members = append(members, p)
		} else if !p.dead {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].PID]...)
	}
	return members
}
