//go:build linux

package e2e

import (
	"crypto/tls"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/internal/trust"
)

func TestOnePastedCommandAddsANodeOverTLS(t *testing.T) {
	hosts := newUser(t, map[string]string{"hello.sh": "echo shipped > out; until [ -e stop ]; do sleep 0.02; done"}).hosts(2)
	head, box := hosts[0], hosts[1]
	server := head.tool(plainBuild).start("server", "--listen", "0.0.0.0:0")
	port, token := head.logIn(server)
	url, admin := "https://10.77.0.1:"+port, strings.TrimSpace(head.ok("tokens", "create", "root", "--role", "admin"))

	stranger := box.with("RANKYARD_HOME=" + t.TempDir())
	assert.Contains(t, stranger.fails("login", url, "--token", admin), server.logged("fingerprint"))
	assert.Contains(t, stranger.fails("login", "http://10.77.0.1:"+port, "--token", "any"), "start its URL with https://")
	assert.Contains(t, stranger.fails("agent", "--server", url, "--token", token, "--fingerprint", strings.Repeat("AB:", 31)+"AB"), "is not trusted")
	assert.Empty(t, head.nodes())

	pasted := head.ok("nodes", "add")
	assert.Contains(t, pasted, url)
	agent := box.tool("sh").with("RANKYARD_HOME").start("-c", pasted)
	t.Cleanup(func() { send(syscall.SIGKILL, box.pids()...) })
	agent.awaitOutput("msg=connected")

	id := strings.TrimSpace(head.ok("run", "--detach", "--no-python", "sh", "hello.sh"))
	rank := *head.awaitRunning(id).Attempts[0].Ranks[0].PID
	assert.Equal(t, "shipped\n", head.ok("exec", id, "--", "sh", "-c", "until [ -s out ]; do sleep 0.02; done; cat out"))
	assert.Contains(t, head.ok("files", id), "out")

	assert.Contains(t, head.fails("nodes", "remove", "nowhere"), "still has the job")
	head.ok("nodes", "remove", "nowhere", "--force")
	assert.Contains(t, agent.wait().stderr, "nowhere has been removed")
	assert.False(t, alive(rank), "a removed node ends its jobs")

	var actions []string
	for _, entry := range fromJSON[[]client.AuditEntry](head.user, "audit", "--search", "nowhere") {
		actions = append(actions, entry.Action+" "+entry.Address)
	}
	assert.Equal(t, []string{"removeNode 127.0.0.1", "removeNode 127.0.0.1", "joinNode 10.77.0.2"}, actions)
}

func TestAGivenCertificateIsTrustedByItsAuthorityAndRenewedWithoutARestart(t *testing.T) {
	u := newUser(t, nil)
	issue := func() (pem string, fingerprint trust.Fingerprint) {
		pem, err := trust.Generate()
		require.NoError(t, err)
		pair, err := tls.X509KeyPair([]byte(pem), []byte(pem))
		require.NoError(t, err)
		return pem, trust.FingerprintOf(pair.Leaf)
	}
	first, _ := issue()
	second, renewed := issue()
	u.write(map[string]string{"cert.pem": first, "key.pem": first, "authority.pem": first, "other.pem": second})
	assert.Contains(t, u.fails("server", "--tls-cert", "cert.pem", "--tls-key", "other.pem"), "private key does not match")
	assert.Contains(t, u.fails("server", "--tls-cert", "cert.pem"), "tls-key")

	u = u.with("SSL_CERT_FILE=" + filepath.Join(u.folder, "authority.pem"))
	port, token := u.serve("--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	assert.NotContains(t, u.ok("nodes", "add"), "fingerprint")
	u.join("box", "https://localhost:"+port, token)
	assert.Equal(t, "hello\n", u.ok(shell("", "echo hello")...))

	u.write(map[string]string{"cert.pem": second, "key.pem": second})
	testkit.Await(t, "the new certificate", func() bool { return u.with("RANKYARD_FINGERPRINT="+string(renewed)).start("nodes").wait().code == 0 })
}
