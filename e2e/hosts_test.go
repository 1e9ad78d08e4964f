//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// host is the user as seen in a network namespace of the test's own.
type host struct {
	user
	namespace, address string
}

// hosts makes namespaces on one bridge, with the addresses 10.77.0.1 and up.
// Each is named so that only 127.0.1.1 is known for it.
func (u user) hosts(count int) (hosts []host) {
	prefix := "ry" + strings.ToLower(rand.Text()[:6])
	if r := u.running("ip").start("netns", "add", prefix).wait(); r.code != 0 {
		u.t.Skip("SKIPPED: making network namespaces needs root: ", r.stderr)
	}
	u.t.Cleanup(func() { u.ip("netns delete %s", prefix) })
	u.ip("-n %s link add bridge0 up type bridge", prefix)
	u.write(map[string]string{"hosts": "127.0.0.1 localhost\n127.0.1.1 nowhere\n"})
	for i := 1; i <= count; i++ {
		h := host{user: u, namespace: fmt.Sprint(prefix, "-", i), address: fmt.Sprint("10.77.0.", i)}
		u.ip("netns add %s", h.namespace)
		u.t.Cleanup(func() {
			send(syscall.SIGKILL, h.pids()...)
			u.ip("netns delete %s", h.namespace)
		})
		u.ip("-n %s link add port%d master bridge0 up type veth peer name net0 netns %s", prefix, i, h.namespace)
		u.ip("-n %s address add %s/24 dev net0", h.namespace, h.address)
		u.ip("-n %s link set net0 up", h.namespace)
		u.ip("-n %s link set lo up", h.namespace)
		h.user = h.tool(u.program...)
		hosts = append(hosts, h)
	}
	return hosts
}

func (u user) ip(format string, args ...any) string {
	return u.running("ip").ok(strings.Fields(fmt.Sprintf(format, args...))...)
}

// tool runs another program on the host.
func (h host) tool(program ...string) user {
	const misname = `echo nowhere > /proc/sys/kernel/hostname && mount --bind hosts /etc/hosts && exec "$@"`
	return h.running(slices.Concat([]string{"ip", "netns", "exec", h.namespace, "unshare", "--uts", "--mount", "sh", "-c", misname, "sh"}, program)...)
}

// pids lists the host's processes, all of which descend from the test.
func (h host) pids() (pids []int) {
	for field := range strings.FieldsSeq(h.ip("netns pids %s", h.namespace)) {
		pid, err := strconv.Atoi(field)
		require.NoError(h.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// send passes over processes that have just ended.
func send(signal syscall.Signal, pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
}

func (h host) needsNftables() {
	if _, err := exec.LookPath("nft"); err != nil {
		h.t.Skip("SKIPPED: partitions need nftables: ", err)
	}
	if r := h.tool("nft").start("list tables").wait(); r.code != 0 {
		h.t.Skip("SKIPPED: partitions need a kernel with nftables: ", r.stderr)
	}
}

// drop discards the arriving packets that match, in nftables' words.
func (h host) drop(match string) (heal func()) {
	table := "table ip cut" + rand.Text()
	h.tool("nft").ok(fmt.Sprintf("add %s { chain arriving { type filter hook input priority 0; %s drop; }; }", table, match))
	return func() { h.tool("nft").ok("delete " + table) }
}

// cutFrom drops packets where they arrive, so that, as with a dead switch, no sender gets an error.
func (h host) cutFrom(others ...host) (heal func()) {
	var heals []func()
	for _, other := range others {
		if other.address != h.address {
			heals = append(heals, h.drop("ip saddr "+other.address), other.drop("ip saddr "+h.address))
		}
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}
