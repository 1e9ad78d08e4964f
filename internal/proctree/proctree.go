//go:build linux

// Package proctree finds and ends every process of a job, and no other.
package proctree

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// Process is one process. Its start time tells it from a later one with the same id.
type Process struct {
	PID    int
	parent int
	start  string
}

// read reports false for a process that is gone or a zombie.
func read(pid int) (Process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Process{}, false
	}
	// The fields of proc_pid_stat(5) after the name, which may hold anything.
	const state, parent, threads, start = 0, 1, 17, 19
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= start {
		return Process{}, false
	}
	parentPID, _ := strconv.Atoi(string(fields[parent]))
	// A process whose first thread has exited shows as a zombie while the others run.
	dead := bytes.ContainsAny(fields[state], "ZX") && string(fields[threads]) == "1"
	return Process{PID: pid, parent: parentPID, start: string(fields[start])}, !dead
}

// Signal signals the process, unless it has ended.
func (p Process) Signal(signal syscall.Signal) {
	handle, err := os.FindProcess(p.PID) // a pidfd, which pins the process that is checked next
	if err != nil {
		return
	}
	defer handle.Release()
	if now, alive := read(p.PID); alive && now.start == p.start {
		_ = handle.Signal(signal) // it may still end first
	}
}

// Descendants lists the living descendants of this process, parents first.
func Descendants() []Process {
	self := os.Getpid()
	return family(func(p Process) bool { return p.parent == self })
}

// family lists the living processes that are founders or descend from one.
func family(isFounder func(Process) bool) []Process {
	entries, _ := os.ReadDir("/proc") // whatever could be read is all there is to go by
	var members []Process
	children := map[int][]Process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, alive := read(pid); alive && isFounder(p) {
			members = append(members, p)
		} else if alive {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].PID]...)
	}
	return members
}
