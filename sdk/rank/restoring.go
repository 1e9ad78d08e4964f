package rank

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Resume loads the newest checkpoint that is whole, and returns its step, or 0 if there has never
// been one. If all are damaged the error is ErrCorrupt, and the slices may hold parts of them.
func (c *Checkpoints) Resume(ctx context.Context) (step int64, err error) {
	return c.restore(ctx, "", nil)
}

// Load loads the checkpoint at a path, and returns its step. Given names, it loads only those entries.
func (c *Checkpoints) Load(ctx context.Context, path string, only ...string) (step int64, err error) {
	if path == "" {
		return 0, errors.New("there is no path to load; Resume loads the newest checkpoint")
	}
	return c.restore(ctx, path, only)
}

func (c *Checkpoints) restore(ctx context.Context, path string, names []string) (step int64, err error) {
	dir, err := workdir()
	if err != nil {
		return 0, err
	}
	err = c.inTurn(ctx, func(t *turn) error {
		if len(names) == 0 {
			names = c.state.names()
		}
		var offer *protocol.Offer
		if err := c.ask(ctx, t, protocol.CheckpointRequest{Restore: &protocol.Restore{Path: path, Workdir: dir}}, nil, &offer); err != nil {
			return err
		}
		for offer != nil {
			l := &loading{offer: offer}
			if offer, err = c.read(ctx, t, l, names); err != nil {
				return err
			}
			if offer == nil {
				step = l.finish()
			}
		}
		return nil
	})
	return step, err
}

// read fills the slices, unless some rank finds that the checkpoint does not fit. If that is damaged, it returns an older one.
func (c *Checkpoints) read(ctx context.Context, t *turn, l *loading, names []string) (older *protocol.Offer, err error) {
	want := &protocol.Want{}
	if err := l.plan(c.state, names); err != nil {
		want.Problem = err.Error() // which comes back, to all ranks
	} else {
		want.Tensors = l.arrays.tensors()
	}
	var direct []protocol.Direct
	if err := c.ask(ctx, t, protocol.CheckpointRequest{Want: want}, nil, &direct); err != nil {
		return nil, err
	}
	if err := c.copyDirect(ctx, l.arrays, direct); err != nil {
		return nil, err
	}
	if err := c.ask(ctx, t, protocol.CheckpointRequest{Fetch: &protocol.Fetch{To: len(l.arrays)}}, l.arrays, new(any)); err != nil {
		return nil, err
	}
	err = c.ask(ctx, t, protocol.CheckpointRequest{Finish: &struct{}{}}, nil, &older)
	return older, err
}

func (c *Checkpoints) copyDirect(ctx context.Context, arrays tape, direct []protocol.Direct) error {
	// The last comes first, so that the buffer is mapped once.
	slices.SortFunc(direct, func(a, b protocol.Direct) int { return cmp.Compare(b.At, a.At) })
	for _, d := range direct {
		if data := arrays[d.Tensor].data; len(data) > 0 {
			memory, err := c.buffer(ctx, d.Slot, d.At+int64(len(data)))
			if err != nil || memory == nil {
				return cmp.Or(err, protocol.ErrMalformed)
			}
			copy(data, memory[d.At:])
		}
	}
	return nil
}

// loading is one rank's load of one checkpoint. Plain values are set only once all ranks have it whole.
type loading struct {
	offer  *protocol.Offer
	arrays tape
	values []assignment
}

type assignment struct{ target, value reflect.Value }

func (l *loading) plan(state State, names []string) error {
	for _, name := range names {
		if err := state.check(name); err != nil {
			return err
		}
		entry, found := l.offer.Entries[name]
		if !found {
			return fmt.Errorf("it has no entry %q, only %q; Load can take some entries", name, slices.Sorted(maps.Keys(l.offer.Entries)))
		}
		if entry.Problem != "" {
			return errors.New(entry.Problem)
		}
		if err := l.add(entry, state[name]); err != nil {
			return fmt.Errorf("the entry %q: %w", name, err)
		}
	}
	return nil
}

func (l *loading) add(entry protocol.OfferedEntry, current any) error {
	node, err := parseJSON(entry.JSON)
	if err != nil {
		return err
	}
	if array, is := asArray(current); is {
		tag, name := untag(node)
		if tag != "array" && tag != "tensor" {
			return errors.New("it is not an array in the checkpoint")
		}
		l.arrays = l.arrays.add(fmt.Sprint(name), array)
		return nil
	}
	target := reflect.ValueOf(current).Elem()
	value, err := decodeValue(node, target.Type())
	l.values = append(l.values, assignment{target, value})
	return err
}

func (l *loading) finish() (step int64) {
	for _, a := range l.values {
		a.target.Set(a.value)
	}
	return l.offer.Step
}
