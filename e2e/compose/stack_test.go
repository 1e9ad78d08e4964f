//go:build linux

// Package compose drives docker-compose.yml. Run it with make e2e-compose, which builds
// stand-ins for the public images and starts a throw-away engine.
package compose

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const repository = "../.."

var (
	standIns     = flag.String("stand-ins", "", "the `folder` that the script stand-ins has filled")
	publicImages = flag.Bool("public-images", false, "have the engine pull the public images instead")
)

// stack is one Compose project, with a name and ports of its own.
type stack struct {
	t       *testing.T
	name    string
	program []string
	env     []string
	urls    map[string]string // by the variable that holds the port
}

func newStack(t *testing.T) stack {
	s := stack{t: t, name: "rankyard-test-" + strings.ToLower(rand.Text()[:8]), urls: map[string]string{}}
	s.program = findCompose(t)
	s.env = append(os.Environ(), "COMPOSE_PROJECT_NAME="+s.name, "COMPOSE_FILE=docker-compose.yml", "COMPOSE_DISABLE_ENV_FILE=1")
	for _, variable := range []string{"RANKYARD_PORT", "S3_PORT", "PROMETHEUS_PORT"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		s.urls[variable] = "http://" + listener.Addr().String()
		s.env = append(s.env, fmt.Sprint(variable, "=", listener.Addr().(*net.TCPAddr).Port))
	}
	if !*publicImages {
		s.env = append(s.env, s.importStandIns()...)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.compose("ps", "--all"), s.compose("logs", "--tail", "40"))
		}
		s.compose("--profile", "clients", "down", "--volumes", "--remove-orphans", "--rmi", "local", "--timeout", "0")
	})
	return s
}

func findCompose(t *testing.T) []string {
	if tars, _ := filepath.Glob(filepath.Join(*standIns, "*.tar")); tars == nil && !*publicImages {
		skip(t, "there are no stand-ins for the images; make e2e-compose builds them, given root, apt-get and micromamba")
	}
	if output, err := exec.Command("docker", "version").CombinedOutput(); err != nil {
		skip(t, fmt.Sprintf("no Docker engine could be had: %v\n%s", err, output))
	}
	if _, err := exec.LookPath("docker-compose"); err == nil {
		return []string{"docker-compose"}
	}
	return []string{"docker", "compose"}
}

func skip(t *testing.T, reason string) {
	fmt.Fprintf(os.Stderr, "\nSKIPPED %s, SO docker-compose.yml IS UNTESTED: %s\n\n", t.Name(), reason)
	t.Skip(reason)
}

// importStandIns returns the variables that name them.
func (s stack) importStandIns() (env []string) {
	tars, _ := filepath.Glob(filepath.Join(*standIns, "*.tar"))
	for _, tar := range tars {
		base := strings.TrimSuffix(tar, ".tar")
		changes, err := os.ReadFile(base + ".changes")
		require.NoError(s.t, err)
		command := []string{"docker", "import"}
		for change := range strings.Lines(string(changes)) {
			command = append(command, "--change", strings.TrimSpace(change))
		}
		variable := filepath.Base(base)
		image := "localhost/" + s.name + "/" + strings.ToLower(variable)
		s.run(append(command, tar, image)...)
		s.t.Cleanup(func() { s.run("docker", "image", "rm", image) })
		env = append(env, variable+"="+image)
	}
	return env
}

// run returns the standard output of a command that must succeed.
func (s stack) run(command ...string) string {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	process := exec.Command(command[0], command[1:]...)
	process.Dir, process.Env, process.Stdout, process.Stderr = repository, s.env, &stdout, &stderr
	process.WaitDelay = time.Second
	require.NoError(s.t, process.Start())
	defer time.AfterFunc(15*time.Minute, func() { _ = process.Process.Kill() }).Stop() // the first build is the longest
	require.NoError(s.t, process.Wait(), "%v:\n%s\n%s", command, &stdout, &stderr)
	return stdout.String()
}

func (s stack) compose(args ...string) string {
	s.t.Helper()
	return s.run(slices.Concat(s.program, args)...)
}

// rankyard uses the command line as the manual does, in a folder of the checkout.
func (s stack) rankyard(folder string, args ...string) string {
	s.t.Helper()
	return s.compose(append([]string{"run", "--rm", "--workdir", filepath.Join("/checkout", folder), "rankyard"}, args...)...)
}

func (s stack) shell(service, script string) string {
	s.t.Helper()
	return s.compose("exec", "-T", service, "sh", "-ec", script)
}

// step runs a part of the test. Later parts count on it, so a failure ends the whole.
func (s stack) step(name string, part func(*testing.T, stack)) {
	passed := s.t.Run(name, func(t *testing.T) {
		inner := s
		inner.t = t
		part(t, inner)
	})
	if !passed {
		s.t.FailNow()
	}
}
