package rank

import (
	"context"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// StepSGD makes the request of Python's SparseSGD, which this SDK does not offer.
func StepSGD(ctx context.Context, t *Tensor[float32], rate float64, ids []int64, gradients []float32) error {
	input := tape{}.add("ids", ArrayOf(ids)).add("gradients", ArrayOf(gradients))
	r := tensorRequest(ctx, protocol.TensorRequest{Step: &protocol.SparseStep{
		Update:     protocol.SparseUpdate{Rule: "sgd", Rate: rate},
		Embeddings: []protocol.Gradients{{Weight: t.described.ID, Count: int64(len(ids)), ValuesAt: input[1].tensor.At}},
	}}, new(any))
	r.tape = input
	_, err := t.session.pool.do(ctx, r)
	return err
}

// HangUp starts a call on the first rows, makes so many of the copies that the runner asks for, and hangs up.
// It returns when the runner has too.
func HangUp(ctx context.Context, t *Tensor[int32], action protocol.RowAction, values []int32, copies int) error {
	c, err := t.session.pool.borrow(ctx)
	if err != nil {
		return err
	}
	err = c.write(protocol.KindRows, protocol.Rows{Action: action, Tensor: t.described.ID, Count: int64(len(values) / t.rowLength)}.Append(nil))
	for ; copies > 0 && err == nil; copies-- {
		var kind protocol.Kind
		var body []byte
		if kind, body, err = c.read(); err == nil {
			err = c.obey(kind, body, &request{source: bytesOf(values), target: bytesOf(values)})
		}
	}
	select {
	case <-t.session.pool.abandon(c):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
