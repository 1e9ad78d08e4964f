package rank

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const initPieceBytes = 16 << 20

// Tensor is a table that the runners hold, split by rows over the job's nodes. Any rank reads and writes any row.
type Tensor[T Element] struct {
	session   *Session
	described protocol.Tensor
	rowLength int // in elements
	closed    atomic.Bool
}

// TensorOptions say what a tensor is called, where its rows lie, and what a new one holds.
type TensorOptions[T Element] struct {
	Name       string  // if the job has a tensor of this name, that is opened, with its data
	Persistent bool    // it lasts until Delete or the attempt's end, and needs a name
	Bounds     []int64 // from 0 to the number of rows, with a range for each of the job's nodes; by default even
	// Init fills a new one. Each rank calls it for its share, in pieces of at most 16 MiB or one row, which come as zeros.
	Init func(firstRow int64, rows []T) error
}

// OpenTensor creates a tensor of zeros, or opens the one that has the name. All of the role's ranks call it, in the same order.
func OpenTensor[T Element](ctx context.Context, s *Session, shape []int64, options TensorOptions[T]) (*Tensor[T], error) {
	place := takeTurn(ctx, s.tensors)
	defer place.end()
	var described protocol.Tensor
	err := s.askTogether(ctx, place, protocol.TensorRequest{Open: &protocol.OpenTensor{
		Name: options.Name, Type: typeName[T](), Shape: shape, Persistent: options.Persistent,
		Fills: options.Init != nil, Partition: protocol.Partition{Bounds: options.Bounds},
		Torch: typeName[T]() == "bfloat16", // NumPy lacks it
	}}, &described)
	if err != nil {
		return nil, err
	}
	t := newTensor[T](s, described)
	if described.Unfilled {
		filled, own := protocol.TensorRequest{Tensor: described.ID, Filled: &struct{}{}}, t.fill(ctx, options.Init)
		if own != nil {
			filled.Problem = own.Error()
		}
		// After any rank's failure the runners delete it, so there is no hold to give up.
		if err := s.askTogether(ctx, place, filled, new(any)); own != nil {
			return nil, own
		} else if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// AttachTensor waits until someone has created and filled the tensor of this name. It needs no other rank of its own role.
func AttachTensor[T Element](ctx context.Context, s *Session, name string) (*Tensor[T], error) {
	var described protocol.Tensor
	if err := s.askAlone(ctx, protocol.TensorRequest{Attach: &name}, &described); err != nil {
		return nil, err
	}
	t := newTensor[T](s, described)
	if described.Type != typeName[T]() {
		return nil, errors.Join(failuref(protocol.Mismatch, "the tensor %s holds %s, not %s", name, described.Type, typeName[T]()), t.Close())
	}
	return t, nil
}

func newTensor[T Element](s *Session, described protocol.Tensor) *Tensor[T] {
	t := &Tensor[T]{session: s, described: described, rowLength: 1}
	for _, length := range described.Shape[1:] {
		t.rowLength *= int(length)
	}
	return t
}

func (t *Tensor[T]) fill(ctx context.Context, init func(int64, []T) error) error {
	if t.rowLength == 0 {
		return nil
	}
	first, end := t.described.Own[0], t.described.Own[1]
	step := int64(max(initPieceBytes/(t.rowLength*sizeOf[T]()), 1))
	buffer := make([]T, int(min(step, end-first))*t.rowLength)
	for ; first < end; first += step {
		piece := buffer[:int(min(step, end-first))*t.rowLength]
		clear(piece)
		if err := init(first, piece); err != nil {
			return fmt.Errorf("filling the tensor %s: %w", t.Name(), err)
		}
		if err := t.WriteRange(ctx, first, piece); err != nil {
			return err
		}
	}
	return nil
}

// Name returns the name under which it is listed, also if it was given none.
func (t *Tensor[T]) Name() string { return t.described.Name }

// Shape returns the number of rows, and then the lengths of a row.
func (t *Tensor[T]) Shape() []int64 { return slices.Clone(t.described.Shape) }

// Bounds returns where each node's rows start, and then the number of rows.
func (t *Tensor[T]) Bounds() []int64 { return slices.Clone(t.described.Bounds) }

// LocalRows returns the half-open range of rows on this rank's node.
func (t *Tensor[T]) LocalRows() (first, end int64) { return t.described.Local[0], t.described.Local[1] }

// Load fills it from a .npy file, or from a safetensors file, in which the key picks one of several.
// The file may be in S3, or on only one of the role's nodes. All of the role's ranks call it.
func (t *Tensor[T]) Load(ctx context.Context, path, key string) error {
	file := &protocol.TensorFile{Path: path, Key: key}
	return t.useFile(ctx, protocol.TensorRequest{Load: file}, file)
}

// Save writes it to a .npy or .safetensors file, in S3 or on rank 0's node. The key is by default its name.
// All of the role's ranks call it.
func (t *Tensor[T]) Save(ctx context.Context, path, key string) error {
	file := &protocol.TensorFile{Path: path, Key: key}
	return t.useFile(ctx, protocol.TensorRequest{Save: file}, file)
}

func (t *Tensor[T]) useFile(ctx context.Context, call protocol.TensorRequest, file *protocol.TensorFile) error {
	place := takeTurn(ctx, t.session.tensors)
	defer place.end()
	dir, err := workdir()
	if err = errors.Join(err, t.checkOpen()); err != nil {
		call.Problem = err.Error() // which comes back, to all ranks
	}
	call.Tensor, file.Workdir, file.Variables = t.described.ID, dir, variables()
	return t.session.askTogether(ctx, place, call, new(any))
}

// Close lets go of it, as the rank's end does. Unless it is persistent, it is freed when all ranks have.
func (t *Tensor[T]) Close() error {
	if t.closed.Swap(true) {
		return nil
	}
	return t.session.askAlone(context.Background(), protocol.TensorRequest{Tensor: t.described.ID, Release: &struct{}{}}, new(any))
}

// Delete frees it now, for all ranks, and closes this handle. One rank's call is enough.
func (t *Tensor[T]) Delete(ctx context.Context) error {
	err := t.session.askAlone(ctx, protocol.TensorRequest{Tensor: t.described.ID, Delete: &struct{}{}}, new(any))
	if err == nil {
		t.closed.Store(true)
	}
	return err
}

func (t *Tensor[T]) checkOpen() error {
	if t.closed.Load() {
		return fmt.Errorf("the tensor %s has been closed", t.Name())
	}
	return nil
}

func tensorRequest(ctx context.Context, call protocol.TensorRequest, reply any) *request {
	call.Timeout = seconds(ctx, defaultTimeout)
	return &request{kind: protocol.KindTensor, body: toJSON(call), reply: reply}
}

func (s *Session) askAlone(ctx context.Context, call protocol.TensorRequest, reply any) error {
	_, err := s.pool.do(ctx, tensorRequest(ctx, call, reply))
	return err
}

// askTogether makes a collective call in its turn. One that is given up still counts as made.
func (s *Session) askTogether(ctx context.Context, t *turn, call protocol.TensorRequest, reply any) error {
	err := t.await(ctx)
	r := tensorRequest(ctx, call, reply)
	if err == nil {
		_, err = s.pool.do(ctx, r)
	}
	switch {
	case r.settled != nil:
		t.aftermath = func() { <-r.settled } // or the next call could overtake it
	case !r.sent && ctx.Err() != nil:
		call.Problem = "the call was given up"
		t.aftermath = func() { _ = s.askAlone(context.Background(), call, new(any)) } // it fails for all
	}
	return err
}
