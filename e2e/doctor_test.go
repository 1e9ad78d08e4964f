//go:build linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/doctor"
	"github.com/rankyard/rankyard/internal/version"
	"github.com/rankyard/rankyard/store/localpg"
)

// quickPython stands in for an interpreter where the test is not about it, since PyTorch takes seconds to import.
var quickPython = map[string]string{"python": "#!/bin/sh\necho '{\"python\": \"3.12.0\", \"torch\": \"2.9.0\", \"cuda\": \"12.8\", \"usable\": true}'"}

// diagnosis returns a line for each finding, and checks the exit code.
func (u user) diagnosis(healthy bool, flags ...string) string {
	u.t.Helper()
	r := u.start(append([]string{"doctor", "--json", "--python", filepath.Join(u.folder, "python")}, flags...)...).wait()
	var report doctor.Report
	require.NoError(u.t, json.Unmarshal([]byte(r.stdout), &report), r.stderr)
	assert.Equal(u.t, []bool{healthy, healthy}, []bool{report.Healthy, r.code == 0}, r.stdout)
	var lines strings.Builder
	for _, f := range report.Findings {
		lines.WriteString(string(f.Status) + " " + string(f.Check) + " [" + strings.Join(f.Nodes, " ") + "] " + f.Detail + " -> " + f.Remedy + "\n")
	}
	return lines.String()
}

func TestTheDoctorOnOneMachine(t *testing.T) {
	u := newUser(t, quickPython)
	assert.Regexp(t, `(?s)ok +database +Postgres \d+.*ok +reachability.*storage.*ok +python +Python 3\.\d+.* with PyTorch 2.*gpus`, u.ok("doctor"))
	assert.Regexp(t, `(?s)failed database .*conda install -c conda-forge postgresql`, u.with("RANKYARD_POSTGRES_BIN=/nowhere").diagnosis(false))
	assert.NotContains(t, u.ok("version"), "server")

	cluster := u.up("--agents", "2", "--slots", "1")
	assert.Regexp(t, `\nserver +`+version.Release+`.* at `+cluster.URL, u.ok("version"))
	assert.Contains(t, u.diagnosis(true), "ok reachability [local-0 local-1]")

	u.awaitRunning(u.submit("--on local-0", "await never"))
	found := u.diagnosis(true)
	assert.Contains(t, found, "skipped nodes [local-0] busy")
	assert.Contains(t, found, "ok python [local-1]")

	viewer := u.with("RANKYARD_TOKEN=" + strings.TrimSpace(u.ok("tokens", "create", "guest", "--role", "viewer")))
	assert.Regexp(t, `skipped nodes \[local-1\] .*-> ask again with a member's token\nok clocks`, viewer.diagnosis(true))
	assert.Regexp(t, `failed server .*-> .*rankyard login`, u.with("RANKYARD_TOKEN=ry_mistyped").diagnosis(false))

	found = u.with("RANKYARD_SERVER="+aheadByAnHour(t, cluster.URL), "RANKYARD_TOKEN="+cluster.Token).diagnosis(false)
	for _, whose := range []string{`\[\] this machine's`, `\[\] the database's`, `\[local-1\] the node's`} {
		assert.Regexp(t, `failed clocks `+whose+` clock is at least 59m\d+s behind the server's -> .*timedatectl`, found)
	}

	gone, stranger := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	defer stranger.Close()
	gone.Close()
	viewer = viewer.with("RANKYARD_SERVER=" + cluster.URL + "," + gone.URL)
	assert.Regexp(t, `^ok server .*\nfailed server .*the replica `+gone.URL, viewer.diagnosis(false))
	assert.Regexp(t, `failed server .*-> .*--fingerprint`, viewer.with("RANKYARD_SERVER="+stranger.URL).diagnosis(false))

	kill(t, cluster.ServerPID)
	assert.Regexp(t, `failed server .*cannot reach.*-> start it again with: rankyard up`, u.diagnosis(false))
	assert.Contains(t, u.ok("version"), "unknown: cannot reach")
	u.up()
}

// aheadByAnHour returns a URL at which a server tells another time.
func aheadByAnHour(t *testing.T, server string) string {
	target, err := url.Parse(server)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Path != "/api/v1/cluster" {
			return nil
		}
		described, err := client.Decode[client.Cluster](response, nil)
		described.Time = described.Time.Add(time.Hour)
		body, _ := json.Marshal(described)
		response.Body = io.NopCloser(bytes.NewReader(body))
		response.Header.Del("Content-Length")
		return err
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

func TestTheDoctorExaminesNodesThatCannotReachEachOther(t *testing.T) {
	u := newUser(t, quickPython)
	y := u.newYard(3, "--storage", filepath.Join(u.folder, "mount/storage"))
	u.write(map[string]string{"mount": "is a file"})
	y.nodes[2].drop("ip saddr " + y.nodes[0].address + " tcp dport 1024-65535 tcp flags == syn")
	found := y.diagnosis(false)
	assert.Regexp(t, `failed reachability \[\] a cannot reach c .*-> open all TCP ports`, found)
	assert.Regexp(t, `failed storage \[a b c\] .*/mount/storage cannot be written: .*-> create or mount`, found)
	assert.Contains(t, found, "ok python [a b c]")

	u.running("rm").ok("mount")
	assert.Contains(t, y.diagnosis(true, "--on", "a,b"), "ok reachability [a b]")
}

func TestTheDoctorOnAClusterThatIsNotWhole(t *testing.T) {
	u := newUser(t, quickPython)
	postgres, err := localpg.In(filepath.Join(u.home, "external"))
	require.NoError(t, err)
	require.NoError(t, postgres.Start(t.Context()))
	t.Cleanup(func() { assert.NoError(t, postgres.Stop(context.Background())) })
	databaseURL, err := postgres.URL()
	require.NoError(t, err)
	server := u.start("server", "--listen", "127.0.0.1:0", "--database-url", databaseURL)
	u.logIn(server)
	assert.Regexp(t, `failed nodes .*has no nodes -> rankyard nodes add`, u.diagnosis(false))
	require.NoError(t, postgres.Stop(t.Context()))
	assert.Regexp(t, `failed database .*-> start Postgres`, u.diagnosis(false))
	kill(t, server.Process.Pid)
	assert.Regexp(t, `failed server .*cannot reach.*-> check the URL`, u.diagnosis(false))
}
