//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// bootSystemd returns a way to run programs on a machine of namespaces, whose process 1 is systemd.
func (u user) bootSystemd() (on func(program ...string) user) {
	if _, err := os.Stat("/lib/systemd/systemd"); err != nil {
		u.t.Skip("SKIPPED: ", err)
	}
	mounts := u.running("findmnt", "--noheadings", "--output", "TARGET", "--types", "cgroup2").start().wait()
	top, _, _ := strings.Cut(mounts.stdout, "\n")
	_, own, _ := strings.Cut("\n"+u.running("cat").ok("/proc/self/cgroup"), "\n0::")
	if top == "" {
		u.t.Skip("SKIPPED: systemd needs cgroup2")
	}
	group, err := os.MkdirTemp(filepath.Join(top, strings.TrimSpace(own)), "rankyard-test-")
	if err != nil {
		u.t.Skip("SKIPPED: systemd needs root and a control group of its own: ", err)
	}
	u.t.Cleanup(func() { testkit.Await(u.t, "the control group to empty", func() bool { return removeGroups(group) }) })

	const enter = `echo $$ > "$1/cgroup.procs" && exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc "$2"`
	boot := u.running("sh", "-c", enter, "sh").start(group, filepath.Join(repository, "e2e/testdata/boot-systemd.sh"))
	u.t.Cleanup(func() { _ = boot.Process.Kill() })
	testkit.Await(u.t, "systemd to start", func() bool {
		if !alive(boot.Process.Pid) {
			u.t.Skip("SKIPPED: systemd cannot run in namespaces here: ", boot.wait().stderr)
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", boot.Process.Pid))
		pid := strings.TrimSpace(string(children))
		on = func(program ...string) user {
			return u.running(slices.Concat([]string{"nsenter", "--target", pid, "--mount", "--net", "--pid", "env", "--chdir", u.folder}, program)...)
		}
		// Until then, its /run is still the real machine's.
		name, _ := os.ReadFile("/proc/" + pid + "/comm")
		return string(name) == "systemd\n" && on("systemctl").start("is-active", "systemd-journald").wait().code == 0
	})
	return on
}

func removeGroups(top string) bool {
	var groups []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			groups = append(groups, path)
		}
		return nil
	})
	for _, group := range slices.Backward(groups) {
		if syscall.Rmdir(group) != nil {
			return false
		}
	}
	return true
}

func TestJobsOutliveTheirServices(t *testing.T) {
	on := newUser(t, nil).bootSystemd()
	u, systemctl, sh := on(plainBuild), on("systemctl"), on("sh", "-ec")
	mainPID := func(unit string) string {
		return strings.TrimSpace(systemctl.ok("show", "--value", "--property=MainPID", unit))
	}

	assert.Contains(t, u.fails("service", "install", "agent", "--", "--sever", "x"), "unknown flag: --sever")
	assert.Contains(t, u.fails("service", "install", "agent", "--server", "x"), "go after --")
	assert.Contains(t, u.fails("service", "install", "agent"), "the agent needs its flags")
	assert.Contains(t, u.fails("service", "uninstall", "server"), "is not installed")
	assert.Empty(t, sh.ok("ls /usr/local/bin"), "a refusal changes nothing")
	broken := u.start("service", "install", "server", "--", "--node-timeout", "1s").wait()
	assert.Contains(t, broken.stdout, "--node-timeout must be at least")
	assert.Contains(t, broken.stderr, "rankyard-server.service has ended")

	log := u.ok("service", "install", "server", "--", "--listen", "0.0.0.0:7420", "--node-timeout", "5m")
	login := regexp.MustCompile(`rankyard (login .*)`).FindStringSubmatch(log)
	require.NotNil(t, login, "the first token is shown")
	u.ok(strings.Fields(login[1])...)
	pasted := strings.TrimSpace(u.ok("nodes", "add"))
	token := regexp.MustCompile(`RANKYARD_TOKEN=(\S+)`).FindStringSubmatch(pasted)[1]
	const awkward, folder = "a \"b\" 'c' $HOME `d` \\e\n%n", `/var/lib/rankyard/it's "a" $node`
	sh.with("AWKWARD="+awkward, "FOLDER="+folder).
		ok(strings.Replace(pasted, " agent ", " service install agent --env AWKWARD -- ", 1) + ` --name box --dir "$FOLDER"`)
	assert.Empty(t, sh.ok("systemd-analyze verify /etc/systemd/system/rankyard-*.service 2>&1"))
	assert.Equal(t, "enabled\nenabled\n", systemctl.ok("is-enabled", "rankyard-agent", "rankyard-server"))
	assert.NotContains(t, systemctl.ok("status", "--full", "rankyard-agent"), token)
	assert.Equal(t, "600 root\n", sh.ok("stat --format '%a %U' /etc/rankyard/agent.env"))

	id := u.submit("", `id -un; touch ~/writable || exit; printenv AWKWARD; echo "${PWD%/jobs/*}"; await /run/finish`)
	before := u.awaitRunning(id).Attempts[0].Ranks
	for what, disturb := range map[string]func(){
		"a restart":  func() { systemctl.ok("restart", "rankyard-agent", "rankyard-server") },
		"a crash":    func() { sh.ok("kill -KILL " + mainPID("rankyard-agent")) },
		"an upgrade": func() { u.ok("service", "install", "agent") },
		"a new install": func() {
			u.ok("service", "uninstall", "agent")
			u.ok("service", "install", "agent")
		},
	} {
		old := mainPID("rankyard-agent")
		disturb()
		testkit.Await(t, "a new agent after "+what, func() bool {
			pid := mainPID("rankyard-agent")
			return pid != old && pid != "0" && u.start("nodes").wait().code == 0 && strconv.Itoa(u.nodes()[0].AgentPID) == pid
		})
		sh.ok(fmt.Sprint("kill -0 ", *before[0].PID))
	}
	sh.ok("touch /run/finish")
	u.ok("wait", id)
	j := u.job(id)
	assert.Equal(t, client.JobStateSucceeded, j.State)
	assert.Len(t, j.Attempts, 1)
	assert.Equal(t, "rankyard\n"+awkward+"\n"+folder+"\n", u.ok("logs", id))

	u.ok("backup", "rankyard.dump", "--dir", "/var/lib/rankyard-server/server")

	sh.ok(strings.Replace(pasted, " agent ", " service install agent -- ", 1) + " --name another --run-as nobody")
	assert.Equal(t, "nobody\n", u.ok(shell("--on another", "id -un")...))
}
