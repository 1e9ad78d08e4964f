package rank

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// CheckpointOptions say where and when to save. An interval is in steps, and 0 means never.
type CheckpointOptions struct {
	Path          string // a folder or s3://BUCKET/KEY; by default the job's own folder
	Every         int64  // to <Path>/<step>
	SnapshotEvery int64  // to two slots in turn
	MemoryEvery   int64  // to the runners' memory only
	Keep          int    // how many numbered checkpoints stay; by default all

	SnapshotPath string        // by default <Path>/snapshot
	StopFile     string        // holds +N to save at step N and stop, or -N to save and go on
	Blocking     bool          // a save returns only when it is durable
	ReadOnly     bool          // it only loads, and does not claim the folder
	MemoryBytes  int64         // limits a node's buffers; a save that does not fit streams to storage
	RetryFor     time.Duration // from an upload's first failure; by default a minute
}

// Checkpoint is one in storage.
type Checkpoint struct {
	Step int64
	Path string
}

// Checkpoints saves and restores a State. The runners decide when to save and what to load.
//
// All of a role's ranks call Resume, Load, Step and Save in the same order. Leave the state
// alone during these calls; afterwards no change to it can alter what was saved.
type Checkpoints struct {
	session  *Session
	state    State
	number   int
	readOnly bool

	line    line // a turn in it guards the rest
	buffers [protocol.CheckpointSlots][]byte
}

// Checkpoints makes a manager, and proves that its folder can be written. All of the role's ranks call it.
func (s *Session) Checkpoints(ctx context.Context, state State, options CheckpointOptions) (*Checkpoints, error) {
	_, arrays, err := state.flatten() // what cannot be saved is refused now, not at the first save
	if err != nil {
		return nil, err
	}
	open, err := options.open()
	if err != nil {
		return nil, err
	}
	c := &Checkpoints{session: s, state: state, readOnly: options.ReadOnly, line: line{group: s.newGroup(nil, "checkpoints", nil)}}
	if err := c.ask(ctx, &turn{}, protocol.CheckpointRequest{Open: open}, nil, &c.number); err != nil {
		return nil, err
	}
	if !c.readOnly && max(options.Every, options.SnapshotEvery, options.MemoryEvery) > 0 {
		for slot := range c.buffers {
			_, _ = c.buffer(ctx, slot, arrays.bytes()) // a save will meet it again
		}
	}
	return c, nil
}

func (o CheckpointOptions) open() (open *protocol.OpenCheckpoints, err error) {
	if min(o.Every, o.SnapshotEvery, o.MemoryEvery, int64(o.Keep), o.MemoryBytes, int64(o.RetryFor)) < 0 {
		return nil, fmt.Errorf("no option of a checkpoint manager can be negative: %+v", o)
	}
	open = &protocol.OpenCheckpoints{
		Schedule: protocol.Schedule{
			Every: o.Every, SnapshotEvery: o.SnapshotEvery, MemoryEvery: o.MemoryEvery,
			Keep: o.Keep, Blocking: o.Blocking, RetryFor: cmp.Or(o.RetryFor, time.Minute).Seconds(),
		},
		Path: o.Path, Snapshots: o.SnapshotPath, ReadOnly: o.ReadOnly, Variables: variables(),
	}
	if o.MemoryBytes > 0 {
		open.MemoryBytes = &o.MemoryBytes
	}
	if open.Workdir, err = workdir(); err == nil && o.StopFile != "" {
		open.StopFile, err = filepath.Abs(o.StopFile)
	}
	return open, err
}

// variables are what the runner reaches S3 with.
func variables() map[string]string {
	all := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		all[name] = value
	}
	return all
}

// workdir has no links in it, as Python's has none, whatever $PWD says.
func workdir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Wait returns when the saves so far are durable, or with the failure of one.
func (c *Checkpoints) Wait(ctx context.Context) error {
	return c.inTurn(ctx, func(t *turn) error {
		return c.ask(ctx, t, protocol.CheckpointRequest{Wait: &struct{}{}}, nil, new(any))
	})
}

// Latest returns the newest checkpoint in storage, or nil if there is none.
func (c *Checkpoints) Latest(ctx context.Context) (*Checkpoint, error) {
	var latest *protocol.Latest
	err := c.ask(ctx, &turn{}, protocol.CheckpointRequest{Latest: &struct{}{}}, nil, &latest)
	return (*Checkpoint)(latest), err
}

// Ping proves that each of the role's nodes can write, read and delete in the folder.
func (c *Checkpoints) Ping(ctx context.Context) error {
	return c.ask(ctx, &turn{}, protocol.CheckpointRequest{Ping: &struct{}{}}, nil, new(any))
}

// Close unmaps the runner's buffers from this process. Saves under way go on.
func (c *Checkpoints) Close() error {
	return c.inTurn(context.Background(), func(*turn) (err error) {
		for slot := range c.buffers {
			err = errors.Join(err, c.replaceBuffer(slot, nil))
		}
		return err
	})
}

// inTurn keeps the requests of one save or load together.
func (c *Checkpoints) inTurn(ctx context.Context, work func(*turn) error) error {
	t := takeTurn(ctx, c.line)
	defer t.end()
	if err := t.await(ctx); err != nil {
		return err
	}
	return work(t)
}

func (c *Checkpoints) ask(ctx context.Context, t *turn, call protocol.CheckpointRequest, arrays tape, reply any) error {
	r := c.request(ctx, call)
	r.tape, r.reply = arrays, reply
	_, err := c.session.pool.do(ctx, r)
	if r.settled != nil {
		t.aftermath = func() { <-r.settled } // or the next call could overtake it
	}
	return err
}

func (c *Checkpoints) request(ctx context.Context, call protocol.CheckpointRequest) *request {
	call.Manager, call.Timeout = c.number, seconds(ctx, defaultTimeout)
	return &request{kind: protocol.KindCheckpoint, body: toJSON(call)}
}
