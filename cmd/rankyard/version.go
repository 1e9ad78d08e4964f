package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents/wire"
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
}

func (a *app) ownVersionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print this program's version, and the server's", Args: takes(0, 0)}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		v := versions{
			Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
			AgentProtocol: wire.AgentProtocol, RunnerProtocol: wire.RunnerProtocol, Schema: migrations.Newest(),
		}
		if *asJSON {
			return a.JSON(v)
		}
		rows := [][]string{
			{"rankyard", fmt.Sprintf("%s (%s, %s)", v.Version, v.Platform, v.Go)},
			{"protocols", fmt.Sprintf("agent %d, runner %d", v.AgentProtocol, v.RunnerProtocol)},
			{"schema", fmt.Sprint(v.Schema)},
		}
		a.Table(rows)
		return nil
	}
	return command
}
