//go:build linux

package e2e

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/serverdir"
)

// balancedCluster has two replicas behind a round-robin balancer, and the nodes a and b. Its user reaches only the balancer.
type balancedCluster struct {
	user
	url    string
	agents map[string]*process
}

func (u user) serveBalanced() balancedCluster {
	dir := filepath.Join(u.home, "server")
	first, token := u.serve("--listen", "127.0.0.1:0", "--dir", dir)
	running, err := serverdir.Dir(dir).Announced()
	require.NoError(u.t, err)
	second := u.start("server", "--listen", "127.0.0.1:0", "--database-url", running.DatabaseURL)
	second.awaitOutput("msg=serving")
	ports := []string{first, regexp.MustCompile(`url=\S+:(\d+)`).FindStringSubmatch(second.stderr.String())[1]}
	var turn atomic.Uint32
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: "127.0.0.1:" + ports[turn.Add(1)%2]})
	}})
	u.t.Cleanup(balancer.Close)
	c := balancedCluster{user: u, url: balancer.URL, agents: map[string]*process{}}
	for _, name := range []string{"a", "b"} {
		c.agents[name] = u.join(name, c.url, token, "--slots", "8")
	}
	c.user = c.as("me")
	return c
}

// as makes a member with a new token, by the admin's login.
func (c balancedCluster) as(name string) user {
	return c.with("RANKYARD_SERVER="+c.url, "RANKYARD_TOKEN="+strings.TrimSpace(c.with("RANKYARD_SERVER", "RANKYARD_TOKEN").ok("tokens", "create", name)))
}

func (u user) jobFolder(node, id string) string { return filepath.Join(u.nodeDir(node), "jobs", id) }
