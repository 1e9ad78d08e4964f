//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store/localpg"
)

// cluster is a private Postgres, a server with TLS, and the agents that have joined so far.
type cluster struct {
	dir, token, joinToken string
	fingerprint           trust.Fingerprint
	postgres              localpg.Postgres
	database              *pgx.Conn
	server                *server
	api                   *client.Client
	agents                []*agent

	running sync.WaitGroup // the agents
	fail    context.CancelCauseFunc
}

// withCluster leaves nothing behind. The context that use gets ends if an agent is refused.
func withCluster(ctx context.Context, binary string, use func(context.Context, *cluster) error) (err error) {
	c := &cluster{}
	if c.dir, err = os.MkdirTemp("", "rankyard-scale-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.dir)
	if c.postgres, err = localpg.In(filepath.Join(c.dir, "postgres")); err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, c.postgres.Stop(lasting)) }()
	if err := c.postgres.Start(ctx); err != nil {
		return err
	}
	databaseURL, err := c.postgres.URL()
	if err != nil {
		return err
	}
	if c.database, err = pgx.Connect(ctx, databaseURL); err != nil {
		return err
	}
	defer c.database.Close(lasting)
	address, err := freeAddress()
	if err != nil {
		return err
	}
	c.server = &server{binary: binary, address: address, databaseURL: databaseURL, logPath: filepath.Join(c.dir, "server.log")}
	ctx, c.fail = context.WithCancelCause(ctx)
	defer c.running.Wait()
	defer c.fail(nil)
	defer c.server.kill()
	if err = c.open(ctx); err == nil {
		err = use(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe server's last complaints:\n%s", errors.Join(err, context.Cause(ctx)), c.server.complaints())
	}
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (c *cluster) open(ctx context.Context) (err error) {
	if c.token, err = c.createToken(ctx, "bench", "--role", "admin"); err != nil {
		return err
	}
	if c.joinToken, err = c.createToken(ctx, "join", "--agent"); err != nil {
		return err
	}
	if err := c.server.start(); err != nil {
		return err
	}
	if c.fingerprint, err = c.server.awaitFingerprint(ctx); err != nil {
		return err
	}
	c.api, err = client.ConnectTo([]string{c.server.url()}, c.token, c.fingerprint)
	return err
}

func (c *cluster) createToken(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, c.server.binary, append([]string{"tokens", "create", "--database-url", c.server.databaseURL}, args...)...)
	var complaint strings.Builder
	command.Stderr = &complaint
	secret, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("creating a token: %w: %s", err, &complaint)
	}
	return strings.TrimSpace(string(secret)), nil
}

// grow returns when so many agents have joined and are connected.
func (c *cluster) grow(ctx context.Context, size int) error {
	log.Printf("%s agents join", whole(size))
	for number := len(c.agents); number < size; number++ {
		name := fmt.Sprintf("gpu-node-%04d", number)
		dir := filepath.Join(c.dir, name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		link, err := uplink.Open(uplink.Config{Servers: []string{c.server.url()}, Fingerprint: c.fingerprint, JoinToken: c.joinToken, Node: name, Dir: dir})
		if err != nil {
			return err
		}
		a := newAgent(name, number, link)
		c.agents = append(c.agents, a)
		c.running.Go(func() {
			if err := a.stayConnected(ctx); err != nil {
				c.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	return c.awaitAgents(ctx, "to join", func(a *agent) bool { return a.acceptedAt.Load() != nil })
}

func (c *cluster) awaitAgents(ctx context.Context, what string, done func(*agent) bool) error {
	for _, a := range c.agents {
		for !done(a) {
			if !wake.Sleep(ctx, 10*time.Millisecond) {
				return fmt.Errorf("waiting for %s %s: %w", a.name, what, ctx.Err())
			}
		}
	}
	return nil
}

// hangUps counts the connections that agents have had and lost.
func (c *cluster) hangUps() (count int) {
	for _, a := range c.agents {
		count += int(a.hangUps.Load())
	}
	return count
}
