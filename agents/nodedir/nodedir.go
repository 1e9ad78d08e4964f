//go:build linux

// Package nodedir lays out a node's folder, which its agent and runners share.
//
//	credential.json, lock  the agent's alone, as is the folder itself; the folders in it are the jobs' user's
//	bundles/DIGEST         shipped code, cached
//	sdk/HASH/              the Python SDK
//	jobs/JOB/              the job's own copy of it, and whatever the job writes
//	setups/JOB             the setup command that has succeeded there
//	shipped/DIGEST         what an evicted bundle held; shipped/JOB links to it
//	readings/gpus.json     how busy the GPUs are
//	storage/               checkpoints at nodes: locations; never cleaned
//	runners/JOB/           how a runner is found again; removed when it leaves
//	    runner.json        the protocol's version, and the mark of the job's processes
//	    runner.sock
//	    runner.log
//	    stopping           see StopNotice
//	    ATTEMPT/           report.json, log.jsonl, and PyTorch's error files
package nodedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/proctree"
)

// Node is the absolute path of a node's folder.
type Node string

// Parts returns the folders that the node's folder holds. Nothing else is written there once the agent has joined.
func (n Node) Parts() []string {
	return []string{n.Bundles(), n.SDKs(), n.JobFolders(), n.SetupRecords(), n.Shipped(), n.readings(), n.Storage(), n.runners()}
}

func (n Node) readings() string { return filepath.Join(string(n), "readings") }
func (n Node) runners() string  { return filepath.Join(string(n), "runners") }

// Bundles returns the folder of every Bundle.
func (n Node) Bundles() string { return filepath.Join(string(n), "bundles") }

// JobFolders returns the folder of every JobFolder.
func (n Node) JobFolders() string { return filepath.Join(string(n), "jobs") }

// UnpackingPrefix and a job's id name, in JobFolders, a folder whose code is still being unpacked.
const UnpackingPrefix = ".unpacking-"

// SetupRecords returns the folder of every SetupRecord.
func (n Node) SetupRecords() string { return filepath.Join(string(n), "setups") }

// Shipped returns the folder that tells what jobs' folders began with.
func (n Node) Shipped() string { return filepath.Join(string(n), "shipped") }

// Bundle returns where a bundle is cached.
func (n Node) Bundle(digest string) string { return filepath.Join(n.Bundles(), digest) }

// SDKs returns where the Python SDK is unpacked, once for each build.
func (n Node) SDKs() string { return filepath.Join(string(n), "sdk") }

// Storage returns the top of the node's durable folders.
func (n Node) Storage() string { return filepath.Join(string(n), "storage") }

// JobFolder returns where the jobs of one origin run, unless they run in place.
func (n Node) JobFolder(origin string) string { return filepath.Join(n.JobFolders(), origin) }

// SetupRecord returns the file that holds the setup command which has succeeded for the jobs of one origin.
func (n Node) SetupRecord(origin string) string { return filepath.Join(n.SetupRecords(), origin) }

// Runner returns the state folder of a job's runner.
func (n Node) Runner(jobID string) Runner { return Runner(filepath.Join(n.runners(), jobID)) }

// JobsWithRunners lists the jobs that have a state folder.
func (n Node) JobsWithRunners() ([]string, error) {
	entries, err := os.ReadDir(n.runners())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var jobs []string
	for _, entry := range entries {
		jobs = append(jobs, entry.Name())
	}
	return jobs, err
}

// Runner is the absolute path of a runner's state folder.
type Runner string

type identity struct {
	Protocol int           `json:"protocol"`
	Mark     proctree.Mark `json:"mark"`
}

func (r Runner) path(names ...string) string {
	return filepath.Join(append([]string{string(r)}, names...)...)
}

// Create readies the folder for a new runner, and gives that a new mark.
func (r Runner) Create() error {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSONUnsynced(r.path("runner.json"), identity{wire.RunnerProtocol, proctree.NewMark()})
}

// Mark returns the mark of the runner and all its descendants.
func (r Runner) Mark() (proctree.Mark, error) {
	var id identity
	err := atomicfile.ReadJSON(r.path("runner.json"), &id)
	return id.Mark, err
}

// KillAll kills the runner and all that it ever started, and returns when they are gone.
func (r Runner) KillAll(ctx context.Context) error {
	mark, _ := r.Mark() // if it is unreadable, no runner has started since the machine did
	return mark.Kill(ctx)
}

// WithSocket calls use with a path to the runner's socket that is short enough
// for a socket, however long the folder's is.
func (r Runner) WithSocket(use func(path string) error) error {
	folder, err := os.Open(string(r))
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/runner.sock", folder.Fd()))
}

// Log returns the path of the runner's own output.
func (r Runner) Log() string { return r.path("runner.log") }

// StopNotice returns the path of a file that exists while the runner itself is stopping the ranks.
func (r Runner) StopNotice() string { return r.path("stopping") }

// Attempt returns the path of an attempt's folder.
func (r Runner) Attempt(number int) string { return r.path(strconv.Itoa(number)) }

// Spool returns the path of an attempt's log.
func (r Runner) Spool(attempt int) string { return filepath.Join(r.Attempt(attempt), "log.jsonl") }

// ErrorFile returns a rank's TORCHELASTIC_ERROR_FILE.
func (r Runner) ErrorFile(attempt int, role string, rank int) string {
	return filepath.Join(r.Attempt(attempt), fmt.Sprintf("error-%s-%d.json", role, rank))
}

// SaveReport keeps a report for the case that its author dies.
func (r Runner) SaveReport(attempt int, report job.Report) error {
	if err := os.MkdirAll(r.Attempt(attempt), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSONUnsynced(filepath.Join(r.Attempt(attempt), "report.json"), report)
}

// Reports returns the saved reports by attempt. One that cannot be read comes back empty.
func (r Runner) Reports() map[int]job.Report {
	reports := map[int]job.Report{}
	entries, _ := os.ReadDir(string(r))
	for _, entry := range entries {
		if attempt, err := strconv.Atoi(entry.Name()); err == nil {
			var report job.Report
			_ = atomicfile.ReadJSON(filepath.Join(r.Attempt(attempt), "report.json"), &report)
			reports[attempt] = report
		}
	}
	return reports
}
