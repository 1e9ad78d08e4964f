// Package localcluster runs a whole cluster in the background on this machine: a
// server with its private Postgres, and agents named local-0, local-1 and so on.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/internal/serverdir"
	"github.com/rankyard/rankyard/worker/webhook"
)

const (
	// DefaultPort is where a server listens unless told otherwise.
	DefaultPort = 7420
	// MaxAgents keeps a mistyped --nnodes from starting thousands of processes.
	MaxAgents = 64

	stateVersion = 1
	pollInterval = 10 * time.Millisecond
	// Long enough for Postgres to recover a large database.
	patience = 2 * time.Minute
)

// State is what is remembered of the local cluster from one command to the next.
type State struct {
	Version     int               `json:"version"`
	Up          bool              `json:"up"`       // it was started, and not stopped on purpose since
	Growable    bool              `json:"growable"` // run started it, and may enlarge it
	URL         string            `json:"url"`
	Port        int               `json:"port"`
	Token       string            `json:"token"`
	AgentToken  string            `json:"agent_token"`
	Agents      int               `json:"agents"`
	Slots       int               `json:"slots"` // of each agent; 0 for its own default
	NodeTimeout time.Duration     `json:"node_timeout"`
	Encrypt     bool              `json:"encrypt_runners,omitempty"`
	Webhook     webhook.Settings  `json:"webhook,omitzero"`
	Started     map[string]string `json:"started"` // the settings that each process was last started with
}

// Read returns the state of the local cluster in a Rankyard home, which need not have one.
func Read(home string) (State, error) {
	state := State{Version: stateVersion, Agents: 1, Started: map[string]string{}}
	err := atomicfile.ReadJSON(statePath(home), &state)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if state.Version > stateVersion {
		err = fmt.Errorf("%s was written by a newer Rankyard", statePath(home))
	}
	return state, err
}

func statePath(home string) string { return filepath.Join(home, "local", "cluster.json") }

// Cluster is the local cluster, held by one command at a time.
type Cluster struct {
	State
	home    string
	release func()
}

// Hold waits until no other command is changing the local cluster.
func Hold(ctx context.Context, home string) (*Cluster, error) {
	release, err := pidlock.Acquire(ctx, filepath.Join(home, "local"), patience)
	if err != nil {
		return nil, err
	}
	state, err := Read(home)
	if err != nil {
		release()
		return nil, err
	}
	return &Cluster{State: state, home: home, release: release}, nil
}

// Release lets other commands at the cluster.
func (c *Cluster) Release() { c.release() }

func (c *Cluster) save() error { return atomicfile.WriteJSON(statePath(c.home), c.State) }

func (c *Cluster) api() (*client.Client, error) { return client.Connect(c.URL, c.Token) }

// storage is where jobs keep checkpoints by default.
func (c *Cluster) storage() string { return filepath.Join(c.home, "local", "storage") }

func (c *Cluster) server() process { return process{c, "server"} }

func (c *Cluster) serverDir() serverdir.Dir { return serverdir.Dir(c.server().dir()) }

func (c *Cluster) agent(number int) process { return process{c, fmt.Sprintf("local-%d", number)} }

// everyAgent lists the agents that have ever run, wanted now or not.
func (c *Cluster) everyAgent() []process {
	var agents []process
	for number := 0; number < c.Agents || c.Started[c.agent(number).name] != ""; number++ {
		agents = append(agents, c.agent(number))
	}
	return agents
}

// Whole reports whether the server and all agents are running.
func (c *Cluster) Whole() bool {
	for number := range c.Agents {
		if c.agent(number).pid() == 0 {
			return false
		}
	}
	return c.Up && c.server().pid() != 0
}

// Summary is what rankyard up --json prints.
type Summary struct {
	URL         string `json:"url"`
	Token       string `json:"token"`
	DatabaseURL string `json:"database_url"`
	ServerPID   int    `json:"server_pid"`
	AgentPIDs   []int  `json:"agent_pids"`
}

// Summary describes the running cluster.
func (c *Cluster) Summary() (Summary, error) {
	server, err := c.serverDir().Announced()
	summary := Summary{URL: c.URL, Token: c.Token, DatabaseURL: server.DatabaseURL, ServerPID: server.PID, AgentPIDs: []int{}}
	for number := range c.Agents {
		summary.AgentPIDs = append(summary.AgentPIDs, c.agent(number).pid())
	}
	return summary, err
}
