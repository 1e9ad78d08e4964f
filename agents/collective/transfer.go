package collective

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// transfer is the work of a large operation, once all ranks have agreed on it.
type transfer struct {
	comm
	group *Group
	calls []*Call // in the order of group.local
	arithmetic
}

func (t transfer) run(ctx context.Context) error {
	s, size := t.calls[0].Signature, t.group.Size()
	switch s.Operation {
	case protocol.AllReduce:
		// A ring cuts each segment by the number of nodes, and the pieces should stay worth sending.
		return segments{1, s.Bytes, min(baseSegment*t.size(), MaxSegment)}.each(ctx, t.allReduce)
	case protocol.Broadcast:
		return segments{1, s.Bytes, baseSegment}.each(ctx, func(ctx context.Context, number, _ int, span Span) error {
			return t.spread(ctx, number, s.Peer, span, span)
		})
	case protocol.AllGather:
		return segments{size, s.Bytes, baseSegment}.each(ctx, func(ctx context.Context, number, from int, span Span) error {
			return t.spread(ctx, number, from, span, span.shifted(from*s.Bytes))
		})
	case protocol.ReduceScatter:
		return segments{size, s.Bytes / size, baseSegment}.each(ctx, t.reduceScatter)
	default:
		return t.allToAll(ctx)
	}
}

// Small enough that a sum is still in the nearest caches when it is copied.
const fusedBlock = 32 << 10

func (t transfer) allReduce(ctx context.Context, number, _ int, span Span) error {
	views, err := loadAll(ctx, t.calls, span)
	if err != nil {
		return err
	}
	if t.size() == 1 {
		blocks := make([][]byte, len(views))
		for offset := 0; offset < span.Bytes; offset += fusedBlock {
			for i, view := range views {
				blocks[i] = view[offset:min(offset+fusedBlock, span.Bytes)]
			}
			t.fold(blocks[0], blocks)
			t.conclude(blocks[0])
			replicate(blocks)
		}
	} else {
		t.fold(views[0], views)
		if err := ringAllReduce(ctx, t.phase(number), t.arithmetic, views[0]); err != nil {
			return err
		}
		replicate(views)
	}
	for _, call := range t.calls {
		call.In.Commit(span)
	}
	return nil
}

func replicate(views [][]byte) {
	for _, view := range views[1:] {
		copy(view, views[0])
	}
}

// spread copies a span of one rank's input to every rank's output.
func (t transfer) spread(ctx context.Context, number, from int, in, out Span) (err error) {
	var data []byte
	holder := slices.Index(t.group.local, from)
	isSource := holder >= 0
	if isSource {
		data, err = t.calls[holder].In.Load(ctx, in)
	} else {
		holder = 0
		data, err = t.calls[holder].Out.Stage(ctx, out)
	}
	if err == nil {
		err = chainBroadcast(ctx, t.phase(number), t.group.placeOf[from], data)
	}
	for i, call := range t.calls {
		switch {
		case err != nil:
		case i == holder && !isSource:
			call.Out.Commit(out)
		case i != holder || call.Operation == protocol.AllGather:
			err = store(ctx, call.Out, out, data)
		}
	}
	return err
}

func (t transfer) reduceScatter(ctx context.Context, number, to int, span Span) error {
	views, err := loadAll(ctx, t.calls, span.shifted(to*t.calls[0].Out.Len()))
	if err != nil {
		return err
	}
	total, giveBack := borrow(span.Bytes)
	defer giveBack()
	t.fold(total, views)
	if err := chainReduce(ctx, t.phase(number), t.arithmetic, t.group.placeOf[to], total); err != nil {
		return err
	}
	if i := slices.Index(t.group.local, to); i >= 0 {
		return store(ctx, t.calls[i].Out, span, total)
	}
	return nil
}

// allToAll goes in rounds: in round r each rank sends to the rank r after it, and
// receives from the one r before, so no rank is everyone's target at once.
func (t transfer) allToAll(ctx context.Context) error {
	g, size := t.group, t.group.Size()
	halves, ctx := errgroup.WithContext(ctx)
	channel := func(from, to, other int) pipe {
		tag := t.base
		tag.Step += uint64(from*size+to) << 28 // more steps than any part has segments
		return pipe{t.mesh, g.nodes[g.placeOf[other]], tag}
	}
	for i, call := range t.calls {
		rank, splits := g.local[i], call.Splits
		if !call.Uneven {
			splits = slices.Repeat([]uint64{uint64(call.Bytes / size)}, 2*size)
		}
		halves.Go(func() error {
			return eachPart(splits[:size], rank, 1, func(to, offset, bytes int) error {
				return channel(rank, to, to).send(ctx, call.In, offset, bytes)
			})
		})
		halves.Go(func() error {
			return eachPart(splits[size:], rank, -1, func(from, offset, bytes int) error {
				return channel(from, rank, from).receive(ctx, call.Out, offset, bytes)
			})
		})
	}
	return halves.Wait()
}

func eachPart(sizes []uint64, start, direction int, visit func(rank, offset, bytes int) error) error {
	offsets := make([]int, len(sizes))
	for rank := 1; rank < len(sizes); rank++ {
		offsets[rank] = offsets[rank-1] + int(sizes[rank-1])
	}
	for round := range sizes {
		rank := (start + direction*round + len(sizes)) % len(sizes)
		if err := visit(rank, offsets[rank], int(sizes[rank])); err != nil {
			return err
		}
	}
	return nil
}

// pipe carries a stretch of one rank's buffer to another's, on this node or another.
type pipe struct {
	mesh *mesh.Mesh
	node int // of the other end
	base mesh.Tag
}

func (p pipe) tag(segment int) mesh.Tag {
	p.base.Step += uint64(segment)
	return p.base
}

func (p pipe) send(ctx context.Context, from Buffer, offset, bytes int) error {
	return segments{1, bytes, baseSegment}.each(ctx, func(ctx context.Context, number, _ int, span Span) error {
		data, err := from.Load(ctx, span.shifted(offset))
		if err != nil {
			return err
		}
		return p.mesh.Send(ctx, p.node, p.tag(number), data)
	})
}

func (p pipe) receive(ctx context.Context, into Buffer, offset, bytes int) error {
	return segments{1, bytes, baseSegment}.each(ctx, func(ctx context.Context, number, _ int, span Span) error {
		staged, err := into.Stage(ctx, span.shifted(offset))
		if err == nil {
			err = p.mesh.Expect(p.node, p.tag(number), staged).Wait(ctx)
		}
		if err == nil {
			into.Commit(span.shifted(offset))
		}
		return err
	})
}
