//go:build linux

// Package kubernetes gives the manifests to a real API server. It has no kubelet, so no pod runs.
package kubernetes

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

type cluster struct {
	t          *testing.T
	connection []string
}

func freePorts(t *testing.T, count int) (ports []int) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// start runs a daemon in the folder until the test ends.
func start(t *testing.T, folder, program string, args ...string) {
	var log strings.Builder
	daemon := exec.CommandContext(t.Context(), program, args...)
	daemon.Dir, daemon.Stderr, daemon.SysProcAttr = folder, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Wait()
		if t.Failed() {
			t.Logf("%s ended with:\n%s", program, log.String()[max(0, log.Len()-2000):])
		}
	})
}

func newCluster(t *testing.T) cluster {
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl"} {
		if _, err := exec.LookPath(program); err != nil {
			fmt.Fprintf(os.Stderr, "SKIPPED %s: there is no %s; make test installs it, given micromamba\n", t.Name(), program)
			t.SkipNow()
		}
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	folder, token, ports := t.TempDir(), rand.Text(), freePorts(t, 3)
	testkit.WriteFiles(t, folder, map[string]string{
		"key.pem":    string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"tokens.csv": token + ",admin,1,system:masters\n",
	})
	etcd := fmt.Sprint("http://127.0.0.1:", ports[0])
	start(t, folder, "etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", ports[1]), "--unsafe-no-fsync")
	start(t, folder, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=.", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[2]), "--endpoint-reconciler-type=none",
		"--service-account-issuer=test", "--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem",
		"--watch-cache=false") // which needs a newer etcd than conda-forge may have

	c := cluster{t, []string{
		"--kubeconfig=/dev/null", "--cache-dir=" + folder, fmt.Sprint("--server=https://127.0.0.1:", ports[2]),
		"--token=" + token, "--certificate-authority=" + filepath.Join(folder, "apiserver.crt"),
	}}
	testkit.Await(t, "the API server", func() bool {
		_, err := c.kubectl("", "get", "--raw", "/readyz")
		return err == nil
	})
	return c
}

func (c cluster) kubectl(input string, args ...string) (string, error) {
	command := exec.Command("kubectl", slices.Concat(c.connection, []string{"--namespace=rankyard", "--warnings-as-errors"}, args)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (c cluster) ok(args ...string) string {
	c.t.Helper()
	output, err := c.kubectl("", args...)
	require.NoError(c.t, err, output)
	return output
}

func TestManifests(t *testing.T) {
	c := newCluster(t)
	c.ok("apply", "--validate=strict", "--kustomize", ".")

	t.Run("mistakes would be refused", func(t *testing.T) {
		manifests := c.ok("kustomize", ".")
		for _, mistake := range []struct{ right, wrong, refusal string }{
			{"shareProcessNamespace:", "sharedProcessNamespace:", "unknown field"},
			{"mountPath: /dev/shm", `mountPath: ""`, "Required value"},
			{"runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"},
		} {
			output, err := c.kubectl(strings.ReplaceAll(manifests, mistake.right, mistake.wrong), "apply", "--dry-run=server", "--filename=-")
			assert.Error(t, err)
			assert.Contains(t, output, mistake.refusal)
		}
	})

	t.Run("the program has the flags", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "rankyard")
		output, err := exec.Command("go", "build", "-o", program, "../../cmd/rankyard").CombinedOutput()
		require.NoError(t, err, "%s", output)
		for _, workload := range []string{"deployment/server", "statefulset/agent"} {
			var args []string
			require.NoError(t, json.Unmarshal([]byte(c.ok("get", workload, "--output=jsonpath={.spec.template.spec.containers[0].args}")), &args))
			output, err := exec.Command(program, append(args, "--help")...).CombinedOutput()
			assert.NoError(t, err, "%s", output)
		}
	})
}
