//go:build linux

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store/localpg"
)

// ownPostgres starts one that no server looks after, and returns its URL.
func (u user) ownPostgres() string {
	postgres, err := localpg.In(filepath.Join(u.home, "external"))
	require.NoError(u.t, err)
	require.NoError(u.t, postgres.Start(u.t.Context()))
	u.t.Cleanup(func() { assert.NoError(u.t, postgres.Stop(context.Background())) })
	url, err := postgres.URL()
	require.NoError(u.t, err)
	return url
}

// logged returns what follows a key in a daemon's log.
func (p *process) logged(key string) string {
	p.awaitOutput(key + "=")
	return regexp.MustCompile(key + `=(\S+)`).FindStringSubmatch(p.stderr.String())[1]
}

func TestAgentsAndCommandsMoveToTheOtherReplicaAndNothingRunsTwice(t *testing.T) {
	for name, fail := range map[string]func(t *testing.T, leader, follower *process){
		"the leader is killed":   func(t *testing.T, leader, _ *process) { kill(t, leader.Process.Pid) },
		"the leader freezes":     func(t *testing.T, leader, _ *process) { freeze(t, leader.Process.Pid) },
		"the follower is killed": func(t *testing.T, _, follower *process) { kill(t, follower.Process.Pid) },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, nil)
			database := u.ownPostgres()
			start := func() *process {
				return u.start("server", "--listen", "127.0.0.1:0", "--tls", "--database-url", database, "--node-timeout", "1m")
			}
			replicas := []*process{start(), start()} // together, on an empty database
			leads := func(p *process) bool { return strings.Contains(p.stderr.String(), "is the leader") }
			testkit.Await(t, "a leader", func() bool { return slices.ContainsFunc(replicas, leads) })
			if !leads(replicas[0]) {
				slices.Reverse(replicas)
			}
			urls, fingerprint := []string{replicas[0].logged("url"), replicas[1].logged("url")}, replicas[0].logged("fingerprint")
			assert.Equal(t, fingerprint, replicas[1].logged("fingerprint"))
			tokens := regexp.MustCompile(`ry_\w+`).FindAllString(replicas[0].stdout.String()+replicas[1].stdout.String(), -1)
			require.Len(t, tokens, 1)
			u.ok("login", strings.Join(urls, ","), "--token", tokens[0], "--fingerprint", fingerprint)
			u = u.with("RANKYARD_FINGERPRINT=" + fingerprint)
			token := strings.TrimSpace(u.ok("tokens", "create", "nodes", "--agent"))
			u.join("a", urls[0]+","+urls[1], token, "--slots", "1")
			u.join("b", urls[1]+","+urls[0], token, "--slots", "1")

			watched := u.start(shell("--in-place --nnodes 2", `echo $RANK >> started; echo before; await go; echo after`)...)
			u.awaitFile("started", 2)
			var queued []string
			for i := range 6 {
				queued = append(queued, u.submit("--in-place", fmt.Sprintf("echo %d >> ran", i)))
			}
			u.signal("go")
			fail(t, replicas[0], replicas[1]) // while the queue moves

			r := watched.wait()
			require.Zero(t, r.code, r.stderr)
			assert.Equal(t, []int{2, 2}, []int{strings.Count(r.stdout, "before"), strings.Count(r.stdout, "after")})
			u = u.with("RANKYARD_SERVER=" + urls[1] + "," + urls[0]) // or each new command would first wait for one that is frozen
			for _, id := range queued {
				u.ok("wait", id)
				assert.Len(t, u.job(id).Attempts, 1)
			}
			assert.Equal(t, []string{"0", "1", "2", "3", "4", "5"}, sortedLines(u.awaitFile("ran", 6)))
			assert.Contains(t, u.ok("files", queued[0]), "ran", "the nodes' tunnels find the replica that is left")
		})
	}
}
