package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/internal/serverdir"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
)

// AnyPort asks Start for the port of last time, or else the default, or else a free one.
const AnyPort = -1

// Start brings the running processes into line with the State, and returns when
// jobs can run. Port 0 is the port of last time, or else a free one.
func (c *Cluster) Start(ctx context.Context, port int) error {
	if runtime.GOOS != "linux" {
		return errors.New("agents run only on Linux, so there is no local cluster here; point at one with: rankyard login URL")
	}
	if c.Agents > MaxAgents {
		return fmt.Errorf("a local cluster has at most %d agents, not %d", MaxAgents, c.Agents)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server, err := c.startServer(ctx, port)
	if err != nil {
		return err
	}
	if err := c.ensureTokens(ctx, server.DatabaseURL); err != nil {
		return err
	}
	c.Up = true
	if err := c.save(); err != nil {
		return err
	}
	return c.startAgents(ctx, server)
}

func (c *Cluster) startServer(ctx context.Context, port int) (server serverdir.Running, err error) {
	if port, err = c.choosePort(ctx, port); err != nil {
		return server, err
	}
	args := []string{"server", "--no-first-token", "--listen", listenAddress(port), "--storage", c.storage()}
	if c.NodeTimeout > 0 {
		args = append(args, "--node-timeout", c.NodeTimeout.String())
	}
	if c.Encrypt {
		args = append(args, "--encrypt-runners")
	}
	l := launch{args: args, settings: fmt.Sprint(c.NodeTimeout, c.Encrypt)}
	if hook := c.Webhook; hook.URL != "" {
		l.args = append(l.args, "--public-url", hook.PublicURL)
		l.env = []string{environ.WebhookURL + "=" + hook.URL, environ.WebhookSecret + "=" + hook.Secret}
		l.settings += fmt.Sprint(hook)
	}
	if port != c.Port {
		if err := c.server().stop(ctx); err != nil {
			return server, err
		}
	}
	err = c.server().ensure(ctx, l, func(pid int) bool {
		server, _ = c.serverDir().Announced()
		api, err := client.Connect(server.URL, "")
		return server.PID == pid && err == nil && client.Discard(api.GetHealth(ctx)) == nil
	})
	if err != nil {
		return server, err
	}
	address, err := url.Parse(server.URL)
	if err != nil {
		return server, err
	}
	c.URL = server.URL
	c.Port, err = strconv.Atoi(address.Port())
	return server, err
}

func listenAddress(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (c *Cluster) choosePort(ctx context.Context, asked int) (int, error) {
	if c.server().pid() != 0 && (asked <= 0 || asked == c.Port) {
		return c.Port, nil
	}
	port := cmp.Or(max(asked, 0), c.Port)
	if port == 0 && asked == AnyPort {
		port = DefaultPort
	}
	// Our own server lets go of its port a moment after it is killed.
	for deadline := time.Now().Add(time.Second); ; wake.Sleep(ctx, pollInterval) {
		listener, err := net.Listen("tcp", listenAddress(port))
		switch {
		case err == nil:
			return port, listener.Close()
		case port == c.Port && time.Now().Before(deadline):
		case asked > 0:
			return 0, fmt.Errorf("port %d cannot be used (--port 0 picks a free one): %w", port, err)
		default:
			return 0, nil
		}
	}
}

// ensureTokens makes new tokens if the remembered ones do not work. Whoever can
// read this folder owns the database, so it needs no other credential.
func (c *Cluster) ensureTokens(ctx context.Context, databaseURL string) error {
	var database *store.Store
	for _, token := range []struct {
		name   string
		role   store.Role
		secret *string
		route  string // that it may call: a refusal would go into the audit trail
	}{{userName(), store.Admin, &c.Token, "/api/v1/session"}, {"local-agents", store.JoinRole, &c.AgentToken, "/agent/v1/programs/none"}} {
		api, err := client.Connect(c.URL, *token.secret)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+token.route, nil)
		if err != nil {
			return err
		}
		if client.StatusOf(client.Discard(api.Client.Do(request))) != http.StatusUnauthorized {
			continue
		}
		if database == nil {
			if database, err = store.Open(ctx, databaseURL); err != nil {
				return err
			}
			defer database.Close()
		}
		*token.secret = secret.New()
		if _, err := database.ReplaceToken(ctx, store.NewToken{Name: token.name, Role: token.role, Secret: *token.secret}); err != nil {
			return err
		}
	}
	return nil
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "local")
}

func (c *Cluster) startAgents(ctx context.Context, server serverdir.Running) error {
	gpus, _ := gpu.List(ctx) // each agent warns of a broken driver
	if devices, limited := os.LookupEnv("CUDA_VISIBLE_DEVICES"); limited && !c.Growable {
		gpus = gpu.Visible(gpus, devices)
	}
	for number, agent := range c.everyAgent() {
		if number >= c.Agents {
			if err := c.retire(ctx, agent); err != nil {
				return err
			}
			continue
		}
		l := launch{
			args: []string{"agent", "--server", c.URL, "--name", agent.name, "--slots", strconv.Itoa(c.Slots)},
			env:  []string{environ.Token + "=" + c.AgentToken},
		}
		if len(gpus) > 0 {
			l.env = append(l.env, "CUDA_VISIBLE_DEVICES="+gpuShare(gpus, number, c.Agents))
		}
		l.settings = fmt.Sprint(l.args, l.env)
		if err := c.freeName(ctx, agent); err != nil {
			return err
		}
		err := agent.ensure(ctx, l, func(pid int) bool {
			n, _ := c.node(ctx, agent)
			return n.State == client.NodeStateReady && n.AgentPID == pid && !n.ConnectedAt.Before(server.StartedAt)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// freeName lets an agent join again that has been removed, or whose folder has been deleted, or was not restored with the database.
func (c *Cluster) freeName(ctx context.Context, agent process) error {
	if agent.pid() != 0 {
		return nil
	}
	known, err := c.node(ctx, agent)
	if err != nil || known.Name == "" && c.Started[agent.name] == "" {
		return err
	}
	credential := uplink.CredentialPath(agent.dir())
	if _, err := os.Stat(credential); err == nil && known.Name != "" {
		return nil
	}
	if err := os.RemoveAll(credential); err != nil {
		return err
	}
	api, err := c.api()
	if err == nil {
		err = client.Discard(api.RemoveNode(ctx, agent.name, &client.RemoveNodeParams{Force: new(true)}))
	}
	if client.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// gpuShare deals the machine's GPUs out among its agents, which share only if there are too few.
func gpuShare(gpus []node.GPU, number, agents int) string {
	first := number * len(gpus) / agents
	var indexes []string
	for _, gpu := range gpus[first:max((number+1)*len(gpus)/agents, first+1)] {
		indexes = append(indexes, gpu.Index)
	}
	return strings.Join(indexes, ",")
}

func (c *Cluster) retire(ctx context.Context, agent process) error {
	if agent.pid() == 0 {
		return nil
	}
	n, err := c.node(ctx, agent)
	if len(n.Jobs) > 0 {
		err = fmt.Errorf("%s is left running, because job %s is on it", agent.name, n.Jobs[0])
	}
	if err != nil {
		return err
	}
	return agent.stop(ctx)
}

// node returns the zero Node for an agent that has never connected.
func (c *Cluster) node(ctx context.Context, agent process) (client.Node, error) {
	api, err := c.api()
	if err != nil {
		return client.Node{}, err
	}
	nodes, err := api.AllNodes(ctx)
	if at := slices.IndexFunc(nodes, func(n client.Node) bool { return n.Name == agent.name }); at >= 0 {
		return nodes[at], nil
	}
	return client.Node{}, err
}
