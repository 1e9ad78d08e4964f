//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

// The tests' own Python may lie in root's home.
const everyonesPython = "/usr/bin/python3"

// newRoot is root, in a scratch folder that other users may enter.
func newRoot(t *testing.T, files map[string]string) user {
	if _, err := os.Stat(everyonesPython); os.Geteuid() != 0 || err != nil {
		t.Skip("SKIPPED: changing users needs root and ", everyonesPython)
	}
	u := newUser(t, files)
	require.NoError(t, os.Mkdir(u.home, 0o755))
	require.NoError(t, os.Chmod(filepath.Dir(filepath.Dir(u.home)), 0o755))
	return u
}

func TestJobsRunAsAnUnprivilegedUser(t *testing.T) {
	u := newRoot(t, map[string]string{"site-packages/pandas.py": "import os; loaded_in = os.getpid()", "train.py": `
import os, time, pandas, rankyard as ry
state = {"by": "nobody yet"}
checkpoints = ry.Checkpoints(state, "run", every=1)
step = checkpoints.resume()
print("warm" if pandas.loaded_in != os.getpid() else "cold", os.getuid(), step, state["by"])
state["by"] = os.environ["RANKYARD_NODE"]
checkpoints.step(step + 1)
checkpoints.wait()
print("saved")
while not os.path.exists("go"):
    time.sleep(0.02)
`})
	port, token := u.serve("--listen", "127.0.0.1:0")
	url, root := "http://127.0.0.1:"+port, u.with("ROOTS_SECRET=1", "AWS_REGION=here")
	flags := []string{"--run-as", "daemon", "--keep-env", "AWS_*,GORACE", "--slots", "2"}
	agent := root.join("a", url, token, flags...)
	train := []string{"run", "--python", everyonesPython, "--env", "PYTHONPATH=" + u.folder + "/site-packages"}
	id := strings.TrimSpace(u.ok(append(train, "--detach", "--setup", "id -un > setup", "train.py")...))
	u.start("logs", "-f", id).awaitOutput("saved")
	kill(t, agent.Process.Pid)
	agent = root.join("a", url, token, flags...)
	u.awaitJob(id, "its rank", func(j client.Job) bool { return j.State == client.JobStateRunning })
	assert.Contains(t, u.ok("stacks", id), "train.py")

	beside := func(script string) result { return u.start("exec", id, "--", "sh", "-c", script).wait() }
	want := u.running("sh").ok("-c", "id daemon; echo daemon daemon ~daemon here")
	assert.Equal(t, want, beside(`id; echo $(cat setup) $USER $HOME $AWS_REGION $ROOTS_SECRET $RANKYARD_HOME`).stdout)
	credential := filepath.Join(u.nodeDir("a"), "credential.json")
	for _, script := range []string{
		"cat " + credential, "rm -f " + credential, fmt.Sprintf("mv %s %[1]s2", u.nodeDir("a")),
		fmt.Sprintf("cat /proc/%d/environ", agent.Process.Pid), fmt.Sprintf("ls /proc/%d/fd", agent.Process.Pid),
	} {
		assert.Contains(t, beside(script).stderr, "Permission denied", script)
	}
	require.Zero(t, beside("touch go").code)
	u.ok("wait", id)
	assert.Contains(t, u.ok("logs", id), "warm 1 0 nobody yet")
	u.ok("cp", id+":setup", "copied")
	assert.Equal(t, "daemon\n", u.awaitFile("copied", 1))

	// Only root can store the credential of a node that joins anew.
	kill(t, root.join("b", url, token, "--run-as", "nobody").Process.Pid)
	u.ok("nodes", "remove", "b", "--force")
	newToken := strings.TrimSpace(u.ok("tokens", "create", "again", "--agent"))
	kill(t, root.join("b", url, newToken, "--run-as", "nobody").Process.Pid)

	// The checkpoint is on the first node's disk alone, so its agent serves it.
	root.join("b", url, "", "--run-as", "nobody")
	assert.Contains(t, u.ok(append(train, "--on", "b", "--setup", "touch go", "train.py")...), "warm 65534 1 a")

	// A job's folder that has become a link gives no more than its user has.
	private := filepath.Join(u.folder, "private")
	require.NoError(t, os.Mkdir(private, 0o700))
	u.write(map[string]string{".rankyardignore": "private", "private/secret": "root's"})
	linked := u.submit("--on a", fmt.Sprintf(`mv $PWD $PWD.moved && ln -s %s $PWD`, private))
	u.ok("wait", linked)
	assert.Contains(t, u.fails("cp", linked+":secret", "stolen"), "permission denied")
	u.fails("rm", linked, "--yes")
	assert.FileExists(t, filepath.Join(private, "secret"))
}

func TestRunAsSaysWhatIsInTheWay(t *testing.T) {
	u := newRoot(t, map[string]string{"open/token": "ry_x", "used/jobs/one/result": "", "closed/else": "", "theirs/else": ""})
	in := func(name string) string { return filepath.Join(u.folder, name) }
	require.NoError(t, os.Chmod(in("closed"), 0o700))
	require.NoError(t, os.Chown(in("theirs"), 65534, 65534))
	require.NoError(t, os.Symlink("theirs", in("link")))
	refused := func(u user, flags ...string) string {
		return u.fails(append([]string{"agent", "--server", "http://127.0.0.1:1", "--token", "ry_x", "--name", "a"}, flags...)...)
	}
	for flags, want := range map[string]string{
		"--run-as nonesuch":                 `this machine has no user "nonesuch"`,
		"--run-as root":                     "root is root itself",
		"--keep-env A":                      "--keep-env goes with --run-as",
		"--run-as nobody --dir closed":      "nobody may not enter " + in("closed"),
		"--run-as nobody --dir closed/node": "nobody may not enter " + in("closed"),
		"--run-as nobody --dir link/node":   in("theirs") + " belongs to nobody, so a job could replace the node's credential",
		"--run-as nobody --dir used":        "has been used for jobs that ran as root",
	} {
		assert.Contains(t, refused(u, strings.Fields(flags)...), want)
	}
	require.NoError(t, os.Chown(in("used/jobs"), 65534, 65534))
	assert.Contains(t, refused(u, "--dir", "used"), "has been used for jobs that ran as nobody")
	assert.Contains(t, refused(u.with("RANKYARD_TOKEN_FILE=open/token"), "--run-as", "nobody"), "nobody may read the token in "+in("open/token"))

	u.running("install").ok("-m", "700", plainBuild, "rankyard")
	assert.Contains(t, refused(u.running(in("rankyard")), "--run-as", "nobody"), "nobody may not run this program")
	require.NoError(t, os.Chmod(in("rankyard"), 0o757))
	assert.Contains(t, refused(u.running(in("rankyard")), "--run-as", "nobody"), "a job could replace this program")
	assert.Contains(t, refused(u.running(asNobody(in("rankyard"))...), "--run-as", "daemon"), "needs an agent that starts as root")
}

func asNobody(program string) []string {
	return []string{"setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", program}
}

func TestAnAgentHidesItsTokenFromJobsOfItsOwnUser(t *testing.T) {
	u := newRoot(t, nil)
	port, token := u.serve("--listen", "127.0.0.1:0")
	u.running("install").ok("-m", "755", plainBuild, "rankyard")
	u.running("install").ok("-d", "-o", "65534", u.nodeDir("a"))
	agent := u.running(asNobody(u.folder+"/rankyard")...).join("a", "http://127.0.0.1:"+port, token, "--token="+token)
	seen := u.start(shell("--in-place", fmt.Sprintf("env; cat /proc/%d/cmdline /proc/%[1]d/environ 2>&1", agent.Process.Pid))...).wait().stdout
	assert.Contains(t, seen, "--token=***")
	assert.Contains(t, seen, "environ: Permission denied")
	assert.NotContains(t, seen, token)
}
