//go:build linux

package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/spool"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/bundle"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/oom"
	"github.com/rankyard/rankyard/sdk/python"
)

// prepare does all that can fail before any rank starts on any node.
func (r *runner) prepare(assignment wire.Assignment) *attempt {
	a := &attempt{
		Assignment: assignment, node: r.node, state: r.state, programs: map[string]program{}, changed: true,
		assignedAt: time.Now(), tasks: r.tasks, interpreters: r.interpreters, memory: oom.NewWatch(os.DirFS("/")),
	}
	a.report.DataPlane = wire.DataPlane
	a.live, a.expire = context.WithCancel(context.Background())
	if a.Goal != wire.Prepare {
		a.stop() // it was stopped while it waited its turn
	} else if err := r.ready(a); err != nil {
		a.fail(job.NewFailure(job.FailureStart, err.Error()))
	} else if a.needsSetup() {
		a.beginSetup()
	} else {
		a.finishPreparing()
	}
	return a
}

func (r *runner) ready(a *attempt) (err error) {
	if err := os.MkdirAll(r.state.Attempt(a.Attempt), 0o700); err != nil {
		return err
	}
	if a.spool, err = spool.Create(r.state.Spool(a.Attempt), r.link.news.Raise); err != nil {
		return err
	}
	r.inherit(a.spool)
	if a.folder, err = r.jobFolder(a.Assignment); err != nil {
		return err
	}
	if err := a.makeLinks(); err != nil {
		return err
	}
	if a.sdkPath, err = python.Install(r.node.SDKs()); err != nil {
		return fmt.Errorf("unpacking the Python SDK: %w", err)
	}
	if err := errors.Join(a.listenForPeers(), r.openVault(a), r.openPulse(a)); err != nil {
		return fmt.Errorf("opening a port for other nodes: %w", err)
	}
	a.interfaceVariables = interfaceVariables(a.Address)
	a.report.StorePorts = map[string]int{}
	for _, share := range a.Shares {
		if err := checkReach(a.Address, a.Worlds[share.Role].MasterAddr); err != nil {
			return err
		}
		if share.NodeRank != 0 {
			continue
		}
		if a.report.StorePorts[share.Role], err = a.openStore(share.Role); err != nil {
			return fmt.Errorf("opening a port for PyTorch's store: %w", err)
		}
	}
	return nil
}

// finishPreparing looks for what the setup may have made.
func (a *attempt) finishPreparing() {
	if err := cmp.Or(a.checkLinks(), a.findPrograms()); err != nil {
		a.fail(job.NewFailure(job.FailureStart, err.Error()))
		return
	}
	a.report.Stage, a.changed = job.StagePrepared, true
}

func (a *attempt) findPrograms() (err error) {
	for _, share := range a.Shares {
		if a.programs[share.Role], err = resolve(a.Spec, a.Spec.Roles.Named(share.Role), a.folder); err != nil {
			return err
		}
		if a.Spec.Builtin {
			a.programs[share.Role].env["RANKYARD_NODE_STORAGE"] = a.node.Storage()
		}
	}
	return nil
}

// jobFolder returns where the ranks run. A copy of the code is made once and then
// kept, with whatever earlier attempts wrote into it.
func (r *runner) jobFolder(a wire.Assignment) (string, error) {
	if a.Spec.Workdir != "" {
		if !isFolder(a.Spec.Workdir) {
			return "", fmt.Errorf("the folder %s does not exist on this node", a.Spec.Workdir)
		}
		return a.Spec.Workdir, nil
	}
	folder := r.node.JobFolder(a.Origin)
	if isFolder(folder) {
		return folder, nil
	}
	draft := filepath.Join(filepath.Dir(folder), nodedir.UnpackingPrefix+a.Job)
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(r.node.SetupRecord(a.Origin)), os.RemoveAll(draft), os.MkdirAll(draft, 0o700)); err != nil {
		return "", err
	}
	if a.Spec.Bundle != "" {
		packed, err := os.Open(r.node.Bundle(a.Spec.Bundle))
		if err != nil {
			return "", err
		}
		defer packed.Close()
		if err := bundle.Unpack(packed, draft); err != nil {
			return "", err
		}
	}
	return folder, os.Rename(draft, folder)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// checkReach catches an agent that dials its server through localhost in a cluster
// of several machines, whose ranks would otherwise hang.
func checkReach(own, master string) error {
	if isLoopback(own) == isLoopback(master) {
		return nil
	}
	return fmt.Errorf("this node advertises %s and the role's first node %s, and a loopback address cannot be "+
		"reached from another machine; start the agent that has it with --advertise ADDRESS", own, master)
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.IsLoopback()
}
