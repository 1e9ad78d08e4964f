//go:build linux

package e2e

import (
	"debug/elf"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/version"
)

// builder is a user who has Go's and the tests' downloads at hand, and fetches nothing.
func (u user) builder() user {
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	require.NoError(u.t, err)
	built, downloaded, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	return u.with("GOCACHE="+built, "GOMODCACHE="+downloaded, "GOPROXY=off",
		"PIP_NO_INDEX=1", "PIP_FIND_LINKS="+filepath.Join(repository, ".tools/wheels")+" "+os.Getenv("PIP_FIND_LINKS"))
}

// commitCheckout makes a repository of the files that a commit of the checkout would have.
func (u user) commitCheckout() (path, commit string) {
	path = filepath.Join(u.t.TempDir(), "origin")
	const script = `mkdir "$2" && cd "$1" && git -c safe.directory="$1" ls-files -z --cached --others --exclude-standard |
		tar --null --files-from - --ignore-failed-read --create | tar --directory "$2" --no-same-owner --extract
		cd "$2" && git init --quiet && git add --all && git -c user.name=test -c user.email=test@example.com commit --quiet --message test
		git rev-parse HEAD`
	return path, u.running("sh", "-ec", script, "sh").ok(repository, path)[:12]
}

// trains checks an installed program, with nothing of the checkout's and no Go in sight.
func (u user) trains(program, commit string) {
	u = u.running(program)
	assert.Equal(u.t, version.Release+"+"+commit, fromJSON[map[string]any](u, "version")["version"])
	cluster := u.up("--agents", "2", "--slots", "1")
	u.write(map[string]string{"train.py": "import numpy, rankyard as ry\nx = numpy.ones(1)\nry.group().all_reduce(x)\nprint(x[0])"})
	assert.Equal(u.t, "2.0\n2.0\n", u.ok("run", "--nnodes", "2", "train.py"))

	script := regexp.MustCompile(`src="(/assets/[^"]+\.js)"`).FindStringSubmatch(fetchPage(u.t, cluster.URL))
	require.NotNil(u.t, script)
	committed, err := os.ReadFile(filepath.Join(repository, "web/dist", script[1]))
	require.NoError(u.t, err)
	assert.True(u.t, string(committed) == fetchPage(u.t, cluster.URL+script[1]), "the dashboard's script differs")
}

func fetchPage(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return string(body)
}

// trainsAfterPip installs into a new virtual environment, and checks both of what that brings.
func (u user) trainsAfterPip(requirement, commit string) {
	venv := filepath.Join(u.t.TempDir(), "venv")
	python := u.running(filepath.Join(venv, "bin/python"))
	u.running("python").ok("-m", "venv", "--without-pip", venv)
	u.builder().running("python").ok("-m", "pip", "--python", python.program[0], "install", requirement)
	u.trains(filepath.Join(venv, "bin/rankyard"), commit)

	// Outside a job, the SDK starts the program that came with it.
	const alone = "import importlib.metadata as m, rankyard as ry; ry.group().barrier(); print(m.version('rankyard'), ry.world_size())"
	assert.Equal(u.t, version.Release+" 1\n", python.with("PATH=/nowhere").ok("-c", alone))
}

func TestGoInstallFromAClone(t *testing.T) {
	u := newUser(t, nil)
	origin, commit := u.commitCheckout()
	clone, bin := filepath.Join(t.TempDir(), "rankyard"), t.TempDir()
	u.running("git").ok("clone", "--quiet", origin, clone)
	// With the settings of make build, whose packages are in Go's cache.
	u.builder().with("GOBIN="+bin, "CGO_ENABLED=0", "GOFLAGS=-trimpath").running("go").ok("-C", clone, "install", "./cmd/rankyard")
	require.NoError(t, os.RemoveAll(clone))
	u.trains(filepath.Join(bin, "rankyard"), commit)
}

func TestPipInstallFromAGitURL(t *testing.T) {
	u := newUser(t, nil)
	origin, commit := u.commitCheckout()
	u.trainsAfterPip("git+file://"+origin, commit)

	python, err := exec.LookPath("python")
	require.NoError(t, err)
	withoutGo := u.builder().with("PATH=/nowhere").running(python)
	assert.Contains(t, withoutGo.fails("-m", "pip", "wheel", origin), "needs Go, and there is no go on PATH")
}

func TestAReleaseIsReproducibleAndInstalls(t *testing.T) {
	u := newUser(t, nil)
	origin, commit := u.commitCheckout()
	clone, dist := filepath.Join(t.TempDir(), "elsewhere"), filepath.Join(origin, "dist")
	u.running("git").ok("clone", "--quiet", origin, clone)
	var sums []string
	for _, checkout := range []string{origin, clone} {
		u.builder().running("python").ok(filepath.Join(checkout, "tools/release.py"), "--platform", "linux/"+runtime.GOARCH)
		sums = append(sums, u.running("cat").ok(filepath.Join(checkout, "dist/SHA256SUMS")))
	}
	assert.Equal(t, sums[0], sums[1])

	top := "rankyard-" + version.Release + "-linux-" + runtime.GOARCH
	processor := strings.TrimSpace(u.running("uname").ok("-m"))
	wheel := "rankyard-" + version.Release + "-py3-none-manylinux_2_17_" + processor + ".musllinux_1_1_" + processor + ".whl"
	assert.Equal(t, top+".tar.gz: OK\n"+wheel+": OK\n", u.running("env").ok("--chdir", dist, "sha256sum", "--check", "SHA256SUMS"))

	t.Run("archive", func(t *testing.T) {
		u := newLoneUser(t, nil)
		unpacked := u.running("tar").ok("--verbose", "--extract", "--file", filepath.Join(dist, top+".tar.gz"))
		assert.Equal(t, []string{
			"LICENSE", "completions/_rankyard", "completions/rankyard.bash", "completions/rankyard.fish",
			"rankyard", "systemd/rankyard-agent.service", "systemd/rankyard-server.service",
		}, sortedLines(strings.ReplaceAll(unpacked, top+"/", "")))
		program, err := elf.Open(filepath.Join(u.folder, top, "rankyard"))
		require.NoError(t, err)
		defer program.Close()
		assert.Nil(t, program.Section(".interp"), "the wheel's tags promise a static program")
		u.trains(filepath.Join(u.folder, top, "rankyard"), commit)
	})
	t.Run("wheel", func(t *testing.T) { newLoneUser(t, nil).trainsAfterPip(filepath.Join(dist, wheel), commit) })
}
