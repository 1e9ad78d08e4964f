//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

const yardPort = "7077"

// yard is a cluster whose server, with its Postgres, and nodes each have a host. It is used from the server's.
type yard struct {
	host
	server daemon
	nodes  []*node
}

type node struct {
	host
	name, temporary string
	agent           daemon
}

// daemon is a process that is started again after a kill, as by a service manager.
type daemon struct {
	*process
	user user
	args []string
}

// revive does not wait for the daemon to be ready, since what it needs may be down too.
func (d *daemon) revive() {
	if d.process != nil && alive(d.Process.Pid) {
		return
	}
	p := d.user.start(d.args...)
	d.process = p
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Logf("%v:\n%s", d.args, p.stderr.String())
		}
	})
}

// newYard names its nodes a, b and so on. Each has one slot.
func (u user) newYard(nodes int, serverFlags ...string) *yard {
	hosts := u.hosts(1 + nodes)
	y := &yard{host: hosts[0]}
	y.needsNftables()
	y.server = daemon{user: y.user, args: append([]string{"server", "--listen", "0.0.0.0:" + yardPort, "--plain-http"}, serverFlags...)}
	y.server.revive()
	_, token := y.logIn(y.server.process)
	for i, h := range hosts[1:] {
		n := &node{host: h, name: string(rune('a' + i)), temporary: u.t.TempDir()}
		n.agent = daemon{
			user: h.with("RANKYARD_TOKEN="+token, "TMPDIR="+n.temporary),
			args: []string{"agent", "--server", "http://" + y.address + ":" + yardPort, "--name", n.name, "--slots", "1"},
		}
		n.agent.revive()
		y.nodes = append(y.nodes, n)
	}
	for _, n := range y.nodes {
		n.agent.awaitOutput("msg=connected")
	}
	return y
}

func (y *yard) nodeHosts() (hosts []host) {
	for _, n := range y.nodes {
		hosts = append(hosts, n.host)
	}
	return hosts
}

func (y *yard) isolate(n *node) (heal func()) { return n.cutFrom(append(y.nodeHosts(), y.host)...) }

// pidsOf lists the host's processes whose command line has a text.
func (h host) pidsOf(text string) []int {
	return slices.DeleteFunc(h.pids(), func(pid int) bool { return !strings.Contains(commandOf(pid), text) })
}

func commandOf(pid int) string {
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(command), "\x00", " ")
}
