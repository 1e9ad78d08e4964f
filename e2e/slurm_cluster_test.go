//go:build linux

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

const slurmSettings = `
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
MailProg=/bin/true
PluginDir=%[1]s
AuthInfo=socket=%[2]s/munge.socket
StateSaveLocation=%[2]s/state
SlurmctldPidFile=%[2]s/slurmctld.pid
SlurmdPidFile=%[2]s/%%n.pid
SlurmdSpoolDir=%[2]s/%%n
SlurmdParameters=config_overrides
MessageTimeout=60
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
%[3]s
NodeName=a NodeAddr=127.0.0.1 Port=6820 CPUs=8 Gres=gpu:4
NodeName=b NodeAddr=127.0.0.1 Port=6821 CPUs=8
PartitionName=usual Nodes=ALL Default=YES GraceTime=600
PartitionName=urgent Nodes=ALL PriorityTier=9
`

// slurmUser is logged in to a server, on a host that also has a Slurm cluster with the nodes a and b.
type slurmUser struct {
	user
	host            host
	packages        string // where they are unpacked
	url, agentToken string
}

// onSlurm starts Debian's Slurm, as make test has unpacked it, in a network namespace.
func (u user) onSlurm(settings ...string) slurmUser {
	packages := cmp.Or(os.Getenv("RANKYARD_TEST_SLURM"), filepath.Join(repository, ".tools/slurm"))
	plugins, _ := filepath.Glob(filepath.Join(packages, "usr/lib/*/slurm-wlm"))
	if len(plugins) == 0 {
		u.t.Skip("SKIPPED: Debian's Slurm is not in ", packages, "; tools/install test unpacks it")
	}
	state, err := os.MkdirTemp("", "slurm") // the test's own folder is too deep for sockets
	require.NoError(u.t, err)
	u.t.Cleanup(func() { _ = os.RemoveAll(state) })
	testkit.WriteFiles(u.t, state, map[string]string{
		"slurm.conf":  fmt.Sprintf(slurmSettings, plugins[0], state, strings.Join(settings, "\n")),
		"gres.conf":   "NodeName=a Name=gpu File=" + state + "/gpu[0-3]\n",
		"cgroup.conf": "CgroupPlugin=cgroup/v1\n", // it uses none, but would look for the version in a /sys that the namespace hides
		"munge.key":   rand.Text() + rand.Text(),
	})
	for i, device := range []string{"null", "zero", "full", "random"} { // a GPU must be a device
		require.NoError(u.t, os.Symlink("/dev/"+device, fmt.Sprint(state, "/gpu", i)))
	}
	h := u.with("SLURM_CONF="+state+"/slurm.conf", "LD_LIBRARY_PATH="+plugins[0]+":"+filepath.Dir(plugins[0]),
		"PATH="+u.folder+"/bin:"+packages+"/usr/bin:"+os.Getenv("PATH")).hosts(1)[0]
	h.tool(packages+"/usr/sbin/munged").start("--foreground", "--force", "--key-file", state+"/munge.key", "--socket", state+"/munge.socket",
		"--pid-file", state+"/munge.pid", "--seed-file", state+"/munge.seed").awaitOutput("work thread")
	h.tool(packages + "/usr/sbin/slurmctld").start("-D").awaitOutput("Running as primary controller")
	for _, name := range []string{"a", "b"} { // slurmd looks for slurmstepd in /usr/sbin, and the host's tools have mounts of their own
		h.tool("sh", "-c").start(`mount --bind "$0"/usr/sbin /usr/sbin && exec /usr/sbin/slurmd -D -N `+name, packages).awaitOutput("slurmd started")
	}
	s := slurmUser{user: h.user, host: h, packages: packages}
	testkit.Await(u.t, "Slurm's nodes", func() bool { return s.slurm("sinfo").ok("-h", "-p", "usual", "-o", "%N %T") == "a,b idle\n" })
	port, token := h.serve("--listen", "127.0.0.1:0")
	s.url, s.agentToken = "http://127.0.0.1:"+port, token
	return s
}

func (s slurmUser) slurm(command string) user {
	return s.host.tool(filepath.Join(s.packages, "usr/bin", command))
}

func (s slurmUser) srun(slurmFlags string, agentFlags ...string) *process {
	return s.slurm("srun").with("RANKYARD_SERVER="+s.url, "RANKYARD_TOKEN="+s.agentToken).
		start(slices.Concat(strings.Fields(slurmFlags), []string{raceBuild, "agent"}, agentFlags)...)
}

// awaitNodes takes their names in order.
func (s slurmUser) awaitNodes(want ...string) {
	s.t.Helper()
	testkit.Await(s.t, fmt.Sprint("the nodes ", want), func() bool {
		var names []string
		for _, n := range s.nodes() {
			names = append(names, n.Name)
		}
		return slices.Equal(names, want)
	})
}
