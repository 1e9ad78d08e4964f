//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Reporter is told what becomes of an attempt's checkpoints, on any goroutine.
type Reporter interface {
	// Notice is for the job's log.
	Notice(role, text string)
	Record(job.Checkpoint)
	Claimed(job.Folder)
	// Saving says that the role's ranks have a manager that can save.
	Saving(role string)
	// Halted says that the ranks have saved in order to stop.
	Halted()
	// Yielded says that they have saved in order to make way.
	Yielded()
}

// AttemptConfig describes an attempt.
type AttemptConfig struct {
	Number   int
	Roster   roster.Roster
	Reporter Reporter
	// Default holds a folder for each role that names none.
	Default storage.Location
	// A shipped job runs in a copy of its folder, and paths within that lie in Durable instead.
	Copy    string
	Durable storage.Location
	// OthersKeepFolders says that it is worth asking the server where a folder is.
	OthersKeepFolders bool
	// Lost has the nodes that the attempt before has lost, which are not worth waiting for.
	Lost []string

	transient bool // its saves stay in memory, for another role to take
	spare     Spare
}

// Orders are what users want of an attempt.
type Orders struct {
	Saves  int // how often they have asked for one
	Stop   bool
	Yield  bool // save and exit, for a later attempt to go on
	Pinned []string
	// KeepsPins adds Pinned to the pins so far, instead of replacing them.
	KeepsPins bool
}

// Attempt serves the ranks of one attempt on one node.
type Attempt struct {
	AttemptConfig
	vault  *Vault
	parent *Attempt // if it is one for a runner's own use
	// readsFromOthers makes up for OthersKeepFolders, which knows nothing of jobs that began to save after this attempt.
	readsFromOthers atomic.Bool

	wake.Guard // of the rest
	orders     Orders
	desks      map[*folder]*desk
	managers   []*manager
	children   []*Attempt
	departed   map[int]*protocol.Error // by index in the roster
}

// Begin starts to serve an attempt. The processes of any earlier one must be gone.
func (v *Vault) Begin(config AttemptConfig) *Attempt {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, rank := range config.Roster.Ranks {
		if rank.Rank == 0 && rank.Node == config.Roster.Self {
			v.firstOf[config.Number] = append(v.firstOf[config.Number], rank.Role)
		}
	}
	return v.newAttempt(config)
}

func (v *Vault) newAttempt(config AttemptConfig) *Attempt {
	return &Attempt{AttemptConfig: config, vault: v, desks: map[*folder]*desk{}, departed: map[int]*protocol.Error{}}
}

// Order replaces the orders.
func (a *Attempt) Order(orders Orders) {
	a.Change(func() {
		if orders.KeepsPins {
			orders.Pinned = slices.Compact(slices.Sorted(slices.Values(slices.Concat(orders.Pinned, a.orders.Pinned))))
		}
		a.orders = orders
	})
}

func (a *Attempt) currentOrders() Orders {
	if a.parent != nil {
		return Orders{Pinned: a.parent.currentOrders().Pinned}
	}
	a.Lock()
	defer a.Unlock()
	return a.orders
}

// Depart fails the saves that a local rank has yet to stage; how completes "rank 1 …".
func (a *Attempt) Depart(index int, how string, clean bool) {
	absence := protocol.Errorf(protocol.PeerLost, "%s %s", a.Roster.Describe(index), how)
	if clean {
		absence = protocol.Errorf(protocol.Mismatch, "%s %s without saving it; all ranks must make the same calls", a.Roster.Describe(index), how)
	}
	a.Change(func() { a.departed[index] = absence })
	for _, d := range a.allDesks() {
		d.folder.Change(func() {})
	}
	for _, child := range a.allChildren() {
		if child.transient { // an archive's ranks are the nodes
			child.Depart(index, how, clean)
		}
	}
}

func (a *Attempt) absence(index int) *protocol.Error {
	a.Lock()
	defer a.Unlock()
	return a.departed[index]
}

func (a *Attempt) allDesks() []*desk {
	a.Lock()
	defer a.Unlock()
	return slices.Collect(maps.Values(a.desks))
}

// Used reports whether Flush has anything to do.
func (a *Attempt) Used() bool {
	return len(a.allDesks()) > 0 || slices.ContainsFunc(a.allChildren(), (*Attempt).Used)
}

// Flush is for when the attempt's processes are gone. It returns when its saves have reached
// storage or failed to, with an error if a job that ends here has not succeeded. If the ranks
// were done, their folders are let go; otherwise they are kept for the next attempt.
func (a *Attempt) Flush(done bool) error {
	for _, child := range a.allChildren() {
		_ = child.Flush(done) // whoever waited for one of its saves has been told
	}
	desks := a.allDesks()
	return cmp.Or(atOnce(len(desks), func(i int) error { return desks[i].flush(a.vault.ctx, done) })...)
}

// Resolve returns where a path of a user's lies.
func (a *Attempt) Resolve(path, workdir, home string) (storage.Location, error) {
	if job.RefersToCheckpoint(path, workdir) {
		return storage.Location{}, job.NotAFolder(path)
	}
	if rest, found := strings.CutPrefix(strings.TrimPrefix(path, "local:")+"/", "~/"); found && home == "" {
		return storage.Location{}, fmt.Errorf("%s cannot be found without the variable HOME", path)
	} else if found {
		path = filepath.Join(home, rest)
	}
	at, err := storage.Parse(path)
	if err != nil {
		return at, err
	}
	here, err := storage.Parse(cmp.Or(workdir, "/"))
	if workdir == a.Copy && a.Copy != "" {
		here = a.Durable // which cannot be left
	}
	if err == nil {
		at, err = at.Under(here)
	}
	if err != nil {
		return at, err
	}
	if within, err := filepath.Rel(a.Copy, at.String()); a.Copy != "" && err == nil && filepath.IsLocal(within) {
		return a.Durable.Join(within), nil
	}
	return at, nil
}

// asShipped returns the counterpart, in this node's copy of the job's folder, of a location that resolve has moved.
func (a *Attempt) asShipped(at storage.Location) (storage.Location, bool) {
	within, moved := strings.CutPrefix(at.String(), a.Durable.String()+"/")
	shipped, err := storage.Parse(filepath.Join(a.Copy, within))
	return shipped, moved && a.Copy != "" && err == nil
}

func (a *Attempt) locate(ctx context.Context, at storage.Location) ([]Keeper, error) {
	if !a.OthersKeepFolders && !a.readsFromOthers.Load() {
		return nil, nil
	}
	keepers, err := a.vault.config.Locate(ctx, at)
	if err != nil {
		return nil, fmt.Errorf("asking the server which nodes have %s: %w", at, err)
	}
	return keepers, nil
}
