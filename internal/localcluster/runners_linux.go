package localcluster

import (
	"context"
	"errors"

	"github.com/rankyard/rankyard/agents/nodedir"
)

// killRunners ends what a stopped agent has left running.
func killRunners(ctx context.Context, agentDir string) error {
	node := nodedir.Node(agentDir)
	jobs, err := node.JobsWithRunners()
	for _, jobID := range jobs {
		err = errors.Join(err, node.Runner(jobID).KillAll(ctx))
	}
	return err
}
