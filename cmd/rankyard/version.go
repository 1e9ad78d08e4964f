package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/version"
	"github.com/rankyard/rankyard/migrations"
)

type versions struct {
	Version        string `json:"version"`
	Go             string `json:"go"`
	Platform       string `json:"platform"`
	AgentProtocol  int    `json:"agent_protocol"`
	RunnerProtocol int    `json:"runner_protocol"`
	Schema         int    `json:"schema"`

	Server *serverVersion `json:"server"` // nil if no cluster is configured
}

type serverVersion struct {
	URL     string `json:"url"`
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (a *app) ownVersionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print this program's version, and the server's", Args: takes(0, 0)}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		v := versions{
			Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
			AgentProtocol: wire.AgentProtocol, RunnerProtocol: wire.RunnerProtocol, Schema: migrations.Newest(),
			Server: a.askServerVersion(command.Context()),
		}
		if *asJSON {
			return a.JSON(v)
		}
		rows := [][]string{
			{"rankyard", fmt.Sprintf("%s (%s, %s)", v.Version, v.Platform, v.Go)},
			{"protocols", fmt.Sprintf("agent %d, runner %d", v.AgentProtocol, v.RunnerProtocol)},
			{"schema", fmt.Sprint(v.Schema)},
		}
		if s := v.Server; s != nil && s.Error == "" {
			rows = append(rows, []string{"server", s.Version + " at " + s.URL})
		} else if s != nil {
			rows = append(rows, []string{"server", "unknown: " + s.Error})
		}
		a.Table(rows)
		return nil
	}
	return command
}

// askServerVersion cannot fail, since the program's own version is wanted most when something is wrong.
func (a *app) askServerVersion(ctx context.Context) *serverVersion {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	c, err := a.connect()
	if errors.Is(err, errLocalClusterDown) {
		return nil
	}
	var described client.Cluster
	if err == nil {
		described, err = client.Decode[client.Cluster](c.GetCluster(ctx))
	}
	if err != nil {
		return &serverVersion{URL: c.URL, Error: err.Error()}
	}
	return &serverVersion{URL: c.URL, Version: described.Version}
}
