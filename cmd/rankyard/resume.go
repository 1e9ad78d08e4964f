package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/runflags"
)

func (a *app) resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume JOB [flags] [-- MORE ARGS]",
		Short:   "Go on in a new job, with an ended one's code, settings, folder and checkpoints",
		Example: "  rankyard resume train --nnodes 3 -- --epochs 20",
	}
	return a.derivingJob(command, func(ctx context.Context, c cluster, old client.Job, changes []byte, key *string) (*http.Response, error) {
		return c.ResumeJob(ctx, old.ID, &client.ResumeJobParams{IdempotencyKey: key}, changes)
	})
}

func (a *app) rerunCommand() *cobra.Command {
	command := &cobra.Command{Use: "rerun JOB [flags] [-- MORE ARGS]", Short: "Start afresh in a new job, with another's code and settings"}
	return a.derivingJob(command, func(ctx context.Context, c cluster, old client.Job, changes []byte, key *string) (*http.Response, error) {
		if saved := old.LatestCheckpoint; saved != nil && !strings.Contains(saved.Folder, "jobs/"+old.Origin) {
			a.Notify(fmt.Sprintf("WARNING: job %s has saved to %s; if the script names that folder again, it resumes from there", old.ID, saved.Folder))
		}
		return c.RerunJob(ctx, old.ID, &client.RerunJobParams{IdempotencyKey: key}, changes)
	})
}

type deriver func(ctx context.Context, c cluster, old client.Job, changes []byte, idempotencyKey *string) (*http.Response, error)

// derivingJob completes a command that makes a job from an earlier one, and takes run's flags as changes.
func (a *app) derivingJob(command *cobra.Command, derive deriver) *cobra.Command {
	follow := a.followFlags(command)
	flags := runflags.RegisterForChanges(command.Flags())
	command.Args = func(command *cobra.Command, args []string) error {
		if dash := command.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return takes(1, 1)(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.withJob(func(ctx context.Context, _ cluster, old client.Job) error {
			before, err := json.Marshal(old.Spec)
			if err != nil {
				return err
			}
			notices, err := flags.Change(&old.Spec, args[1:])
			if err != nil {
				return err
			}
			a.notifyAll(notices)
			c, j, err := a.start(ctx, old.Spec, submitter{runflags.AddEnvironment, func(ctx context.Context, c cluster, after []byte, key *string) (*http.Response, error) {
				changes, err := mergePatch(before, after)
				if err != nil {
					return nil, err
				}
				return derive(ctx, c, old, changes, key)
			}})
			if err != nil {
				return err
			}
			return follow(c, j, flags)
		})(command, args)
	}
	return command
}

// mergePatch is the new spec, with null for what it has dropped. Flags drop nothing below the top level.
func mergePatch(before, after []byte) ([]byte, error) {
	var patch map[string]json.RawMessage
	err := json.Unmarshal(before, &patch)
	for key := range patch {
		patch[key] = nil
	}
	if err := errors.Join(err, json.Unmarshal(after, &patch)); err != nil {
		return nil, err
	}
	return json.Marshal(patch)
}
