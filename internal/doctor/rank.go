package doctor

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"
)

// RankCommand is the hidden subcommand that calls AsRank, with --python and --storage.
const RankCommand = "doctor-rank"

const noteVersion = 1

// note is a line of the doctor's job's log. A node writes two: the time, and then the rest.
type note struct {
	Version  int       `json:"version"`
	Node     string    `json:"node"`
	Time     time.Time `json:"time"`
	Findings []Finding `json:"findings,omitempty"`
	Torch    string    `json:"torch,omitempty"`
	GPUs     int       `json:"gpus,omitempty"`
}

// AsRank examines the node that it runs on, as a job sees it.
func AsRank(ctx context.Context, log io.Writer, python, storage string) error {
	notes, n := json.NewEncoder(log), note{Version: noteVersion, Node: os.Getenv("RANKYARD_NODE"), Time: time.Now()}
	if err := notes.Encode(n); err != nil {
		return err
	}
	n.Findings = []Finding{checkStorage(ctx, "the agent's folder", ".")}
	if storage != "" {
		n.Findings = append(n.Findings, checkStorage(ctx, storage, storage))
	}
	interpreter, facts := checkPython(ctx, python)
	gpus, count := checkGPUs(ctx, os.DirFS("/sys"), facts)
	n.Findings, n.Torch, n.GPUs = append(n.Findings, interpreter, gpus), facts.Torch, count
	return notes.Encode(n)
}
