package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// served is a *Tensor of any type, as an entry of a State.
type served interface {
	share() Array
	checkOpen() error
}

// share stands for this rank's rows in a checkpoint. It has no data, since the runner moves them.
func (t *Tensor[T]) share() Array {
	d := t.described
	shape, offset := slices.Clone(d.Shape), make([]int64, len(d.Shape))
	shape[0], offset[0] = d.Own[1]-d.Own[0], d.Own[0]
	return Array{tensor: protocol.StateTensor{
		Type: d.Type, ItemBytes: int64(sizeOf[T]()), Shape: shape, Whole: d.Shape, Offset: offset, Served: d.ID,
	}}
}

func (s State) hasServed() bool {
	for _, value := range s {
		if _, is := value.(served); is {
			return true
		}
	}
	return false
}

// betweenMeetings stages a save when all ranks' writes are in, and lets no rank go on until all rows are copied.
// A rank meets the others even if it fails, or they would wait for it.
func (s *Session) betweenMeetings(ctx context.Context, stage func(problem error) error) error {
	err := stage(s.meet(ctx, "the start of a save"))
	return cmp.Or(err, s.meet(ctx, "the end of a save"))
}

func (s *Session) meet(ctx context.Context, label string) error {
	t := s.lines.enter(s.tensors)
	defer t.end()
	return s.askTogether(ctx, t, protocol.TensorRequest{Meet: &label}, new(any))
}
