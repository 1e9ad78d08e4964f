package rank

import (
	"context"
	"fmt"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Read fills out with a row for each id, in C order. No row is seen half-written. After an error, out means nothing.
func (t *Tensor[T]) Read(ctx context.Context, ids []int64, out []T) error {
	return t.moveListed(ctx, protocol.ReadRows, ids, out)
}

// Write returns when the owners have a row of values for each id. Of a repeated id, the last counts.
func (t *Tensor[T]) Write(ctx context.Context, ids []int64, values []T) error {
	return t.moveListed(ctx, protocol.WriteRows, ids, values)
}

// Add adds on the owning nodes, so that concurrent adds and repeated ids all count.
func (t *Tensor[T]) Add(ctx context.Context, ids []int64, values []T) error {
	return t.moveListed(ctx, protocol.AddRows, ids, values)
}

// ReadRange is Read for as many rows as out holds, from first on.
func (t *Tensor[T]) ReadRange(ctx context.Context, first int64, out []T) error {
	return t.moveRange(ctx, protocol.ReadRows, first, out)
}

// WriteRange is Write for as many rows as values holds, from first on.
func (t *Tensor[T]) WriteRange(ctx context.Context, first int64, values []T) error {
	return t.moveRange(ctx, protocol.WriteRows, first, values)
}

// AddRange is Add for as many rows as values holds, from first on.
func (t *Tensor[T]) AddRange(ctx context.Context, first int64, values []T) error {
	return t.moveRange(ctx, protocol.AddRows, first, values)
}

func (t *Tensor[T]) moveListed(ctx context.Context, action protocol.RowAction, ids []int64, values []T) error {
	return t.move(ctx, protocol.Rows{Action: action, Listed: true, Count: int64(len(ids))}, bytesOf(ids), values)
}

func (t *Tensor[T]) moveRange(ctx context.Context, action protocol.RowAction, first int64, values []T) error {
	return t.move(ctx, protocol.Rows{Action: action, First: first, Count: int64(len(values) / max(t.rowLength, 1))}, nil, values)
}

func (t *Tensor[T]) move(ctx context.Context, call protocol.Rows, ids []byte, values []T) error {
	switch err := t.checkOpen(); {
	case err != nil:
		return err
	case int64(len(values)) != call.Count*int64(t.rowLength):
		return fmt.Errorf("%d values are not %d rows of the tensor %s, whose rows have %d", len(values), call.Count, t.Name(), t.rowLength)
	case ctx.Err() != nil:
		return interruption(ctx, "the rows")
	}
	call.Tensor = t.described.ID
	r := &request{kind: protocol.KindRows, body: call.Append(nil), source: ids, target: bytesOf(values), bare: true}
	if call.Action != protocol.ReadRows { // the values follow the ids with no gap
		r.tape = tape{{data: ids}, {tensor: protocol.StateTensor{At: int64(len(ids))}, data: bytesOf(values)}}
	}
	_, err := t.session.pool.do(ctx, r)
	if r.settled != nil && call.Action != protocol.ReadRows {
		<-r.settled // or it could land on top of the caller's next write
	}
	return err
}
