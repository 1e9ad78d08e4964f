package rank

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Step says that a step is done, saves it if that is due, and reports whether it did. It returns
// once the state is copied, so its error may be an earlier save's. After a save that was asked
// for in order to stop, the error is ErrStop.
func (c *Checkpoints) Step(ctx context.Context, step int64) (saved bool, err error) {
	if c.readOnly {
		return false, nil
	}
	return c.save(ctx, protocol.Step{Step: step})
}

// Save is Step, but saves a numbered checkpoint whatever the schedule says.
func (c *Checkpoints) Save(ctx context.Context, step int64) error {
	if c.readOnly {
		return errors.New("this manager was made only to read")
	}
	_, err := c.save(ctx, protocol.Step{Step: step, Force: true})
	return err
}

func (c *Checkpoints) save(ctx context.Context, step protocol.Step) (saved bool, err error) {
	err = c.inTurn(ctx, func(t *turn) error {
		var begun protocol.Begun
		started := time.Now()
		err := c.ask(ctx, t, protocol.CheckpointRequest{Begin: &step}, nil, &begun)
		if err == nil && begun.Save {
			stage := func(problem error) error { return c.stage(ctx, t, begun.Slot, started, problem) }
			if c.state.hasServed() {
				err = c.session.betweenMeetings(ctx, stage)
			} else {
				err = stage(nil)
			}
			saved = err == nil || errors.Is(err, ErrStop)
		}
		if earlier := begun.Failure; earlier != nil {
			return errors.Join(err, &failure{earlier.Cause, earlier.Message}) // it is told only once
		}
		return err
	})
	return saved, err
}

func (c *Checkpoints) stage(ctx context.Context, t *turn, slot int, started time.Time, problem error) error {
	var memory []byte
	entries, arrays, err := c.state.flatten()
	if err = cmp.Or(problem, err); err == nil {
		memory, err = c.buffer(ctx, slot, arrays.bytes())
	}
	var stop bool
	if err != nil { // or the save would wait for this rank
		_ = c.ask(ctx, t, protocol.CheckpointRequest{Stage: &protocol.Stage{Problem: err.Error()}}, nil, &stop)
		return err
	}
	stage := &protocol.Stage{Entries: entries, Tensors: arrays.tensors(), Streamed: memory == nil}
	if !stage.Streamed {
		for _, a := range arrays {
			copy(memory[a.tensor.At:], a.data)
		}
	}
	stage.Blocked = time.Since(started).Seconds()
	if err := c.ask(ctx, t, protocol.CheckpointRequest{Stage: stage}, arrays, &stop); err != nil || !stop {
		return err
	}
	return ErrStop
}

// buffer returns this rank's in a slot, with at least a size, or nil if the node has no room for that.
func (c *Checkpoints) buffer(ctx context.Context, slot int, size int64) ([]byte, error) {
	if size = max(size, 1); int64(len(c.buffers[slot])) >= size {
		return c.buffers[slot], nil
	}
	r := c.request(ctx, protocol.CheckpointRequest{Reserve: &protocol.Reserve{Slot: slot, Bytes: size}})
	r.mapBytes = int(size)
	granted, err := c.session.pool.do(context.WithoutCancel(ctx), r) // it waits for nobody
	if err != nil {
		return nil, err
	}
	if granted < uint64(size) {
		return nil, unix.Munmap(r.mapped)
	}
	touch(r.mapped)
	return r.mapped, c.replaceBuffer(slot, r.mapped)
}

func (c *Checkpoints) replaceBuffer(slot int, memory []byte) error {
	old := c.buffers[slot]
	if c.buffers[slot] = memory; old == nil {
		return nil
	}
	return unix.Munmap(old)
}

// touch enters every page into this process's tables, which costs more than filling it.
// It only reads, since the memory may hold a save.
func touch(memory []byte) {
	var seen byte
	for at, page := 0, os.Getpagesize(); at < len(memory); at += page {
		seen |= memory[at]
	}
	runtime.KeepAlive(seen)
}
