//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/dataplane"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

var errNoRegistry = errors.New("outside a job there is no server to ask; give a path from: rankyard checkpoints list JOB")

// Solo serves one rank that belongs to no job, so that a script can be run plainly. It prints
// the rank's variables as a line of JSON, and returns when parent has ended and its saves are durable.
func Solo(parent io.Reader, variables io.Writer) error {
	signal.Ignore(syscall.SIGINT, syscall.SIGPIPE) // Ctrl-C is for the script, which may be in a debugger
	const node = "this machine"
	folder, _ := filepath.Abs("checkpoints")
	fallback, err := storage.Parse(folder)
	if err != nil {
		return err
	}
	r := roster.Roster{Ranks: []roster.Rank{{Role: "default"}}, Nodes: []roster.Node{{Name: node}}}
	vault := checkpoint.Start(checkpoint.Config{
		Job: fmt.Sprintf("of process %d (%s)", os.Getppid(), job.NewID()), Self: stored.Peer{Node: node},
		LookUp: func(context.Context, string) (storage.Location, error) { return storage.Location{}, errNoRegistry },
	})
	checkpoints := vault.Begin(checkpoint.AttemptConfig{Roster: r, Reporter: soloReporter{}, Default: fallback})
	plane, err := dataplane.Start(dataplane.Config{Roster: r, Checkpoints: checkpoints, Metrics: func(roster.Rank, protocol.Metrics) {}})
	if err != nil {
		return errors.Join(err, vault.Close())
	}
	if err = json.NewEncoder(variables).Encode(plane.Environment(0)); err == nil {
		_, err = io.Copy(io.Discard, parent)
	}
	plane.Depart(0, "has exited", false)
	return errors.Join(err, plane.Close(), checkpoints.Flush(true), vault.Close())
}

// soloReporter has no registry to tell.
type soloReporter struct{}

func (soloReporter) Notice(_, text string) { fmt.Fprintln(os.Stderr, "rankyard:", text) }
func (soloReporter) Record(job.Checkpoint) {}
func (soloReporter) Claimed(job.Folder)    {}
func (soloReporter) Saving(string)         {}
func (soloReporter) Halted()               {}
func (soloReporter) Yielded()              {}
