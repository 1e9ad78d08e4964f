//go:build linux

package e2e

import (
	"slices"
	"syscall"
)

// fault strikes one of a job's nodes, or the server's host. One that is over at once returns no heal.
type fault struct {
	name   string
	strike func(j training, n *node) (heal func())
}

// target finds processes. There may be none, after an earlier fault.
type target func(training, *node) []int

func theRank(j training, n *node) []int {
	return slices.DeleteFunc(n.pids(), func(pid int) bool { return pid != j.positionOn(n).PID })
}
func theRunner(_ training, n *node) []int   { return n.pidsOf("rankyard runner ") }
func theAgent(_ training, n *node) []int    { return n.pidsOf("rankyard agent ") }
func theNode(_ training, n *node) []int     { return n.pids() }
func theServer(j training, _ *node) []int   { return j.yard.pidsOf("rankyard server ") }
func thePostgres(j training, _ *node) []int { return j.yard.pidsOf("postgres") }

func killed(name string, find target, revive func(*yard, *node) func()) fault {
	return fault{"kill " + name, func(j training, n *node) func() {
		pids := find(j, n)
		send(syscall.SIGSTOP, pids...) // or one would see another go
		send(syscall.SIGKILL, pids...)
		awaitDeath(j.t, pids...)
		return revive(j.yard, n)
	}}
}

func byItself(*yard, *node) func()       { return nil }
func withAgent(_ *yard, n *node) func()  { return n.agent.revive }
func withServer(y *yard, _ *node) func() { return y.server.revive }

func stopped(name string, find target) fault {
	return fault{"stop " + name, func(j training, n *node) func() {
		pids := find(j, n)
		send(syscall.SIGSTOP, pids...)
		return func() { send(syscall.SIGCONT, pids...) }
	}}
}

var killRank, killNode = killed("a rank", theRank, byItself), killed("a node", theNode, withAgent)

var faults = []fault{
	killRank, stopped("a rank", theRank),
	killed("a runner", theRunner, byItself), stopped("a runner", theRunner),
	killed("an agent", theAgent, withAgent), stopped("an agent", theAgent),
	killNode, stopped("a node", theNode),
	killed("the server", theServer, withServer), stopped("the server", theServer),
	killed("Postgres", thePostgres, byItself), stopped("Postgres", thePostgres),
	{"cut a node from its peers", func(j training, n *node) func() { return n.cutFrom(j.yard.nodeHosts()...) }},
	{"cut a node from the server", func(j training, n *node) func() { return n.cutFrom(j.yard.host) }},
	{"cut a node from all", func(j training, n *node) func() { return j.yard.isolate(n) }},
}
