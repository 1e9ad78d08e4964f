package rank

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Reduction is how numbers are combined.
type Reduction uint8

// The reductions.
const (
	Sum     = Reduction(protocol.Sum)
	Product = Reduction(protocol.Product)
	Min     = Reduction(protocol.Min)
	Max     = Reduction(protocol.Max)
	Average = Reduction(protocol.Average)
)

// Barrier returns when all ranks have called it.
func Barrier(ctx context.Context, g *Group) error {
	_, err := g.run(ctx, barrier(""), nil, nil)
	return err
}

// Broadcast overwrites x with that of the rank from.
func Broadcast[T Element](ctx context.Context, g *Group, x []T, from int) error {
	out := x
	if from == g.rank {
		out = nil
	}
	return collective(ctx, g, protocol.Collective{Operation: protocol.Broadcast, Peer: from}, out, x)
}

// AllReduce overwrites x with the reduction of all ranks'.
func AllReduce[T Element](ctx context.Context, g *Group, x []T, by Reduction) error {
	return collective(ctx, g, protocol.Collective{Operation: protocol.AllReduce, Reduction: protocol.Reduction(by)}, x, x)
}

// ReduceScatter fills out with this rank's part of the reduction of all ranks' in,
// which is g.Size() times as long.
func ReduceScatter[T Element](ctx context.Context, g *Group, out, in []T, by Reduction) error {
	c := protocol.Collective{Operation: protocol.ReduceScatter, Reduction: protocol.Reduction(by), Rows: uint64(len(in))}
	return collective(ctx, g, c, out, in)
}

// AllGather fills out, which is g.Size() times as long as in, with all ranks' in.
func AllGather[T Element](ctx context.Context, g *Group, out, in []T) error {
	return collective(ctx, g, protocol.Collective{Operation: protocol.AllGather}, out, in)
}

// AllToAll sends each rank its equal part of in, and fills out with the parts from all
// ranks. The two have the same length, and must not overlap.
func AllToAll[T Element](ctx context.Context, g *Group, out, in []T) error {
	return collective(ctx, g, protocol.Collective{Operation: protocol.AllToAll, Rows: uint64(len(in))}, out, in)
}

// AllToAllUneven sends each rank r the next counts[r] elements of in. It returns the
// parts from all ranks, joined, and their lengths.
func AllToAllUneven[T Element](ctx context.Context, g *Group, in []T, counts []int) (out []T, received []int, err error) {
	if len(counts) != g.Size() || slices.Min(counts) < 0 || sum(counts) != len(in) {
		return nil, nil, fmt.Errorf("counts must be %d numbers that add up to %d, not %v", g.Size(), len(in), counts)
	}
	t := takeTurn(ctx, line{group: g}) // one for both exchanges, so that nothing comes between
	defer t.end()
	if received, err = g.exchangeCounts(ctx, t, counts); err != nil {
		return nil, nil, err
	}
	c := typed[T](protocol.Collective{Operation: protocol.AllToAll})
	for _, count := range slices.Concat(counts, received) {
		c.Splits = append(c.Splits, uint64(count*c.ItemBytes))
	}
	out = make([]T, sum(received))
	if _, err := g.runIn(ctx, t, c, bytesOf(in), bytesOf(out)); err != nil {
		return nil, nil, err
	}
	return out, received, nil
}

func (g *Group) exchangeCounts(ctx context.Context, t *turn, counts []int) ([]int, error) {
	in, out := make([]int64, g.Size()), make([]int64, g.Size())
	for i, count := range counts {
		in[i] = int64(count)
	}
	c := protocol.Collective{Operation: protocol.AllToAll, Type: "row count", ItemBytes: 8, Rows: uint64(g.Size())}
	_, err := g.runIn(ctx, t, c, bytesOf(in), bytesOf(out))
	received := make([]int, g.Size())
	for i, count := range out {
		received[i] = int(count)
	}
	return received, err
}

// Send sends x to a rank's Receive with the same tag. Up to 64 KiB, it does not wait for that.
func Send[T Element](ctx context.Context, g *Group, x []T, to int, tag int64) error {
	return collective(ctx, g, protocol.Collective{Operation: protocol.Send, Peer: to, Tag: tag}, nil, x)
}

// Receive overwrites x with the next that a rank sends with this tag.
func Receive[T Element](ctx context.Context, g *Group, x []T, from int, tag int64) error {
	return collective(ctx, g, protocol.Collective{Operation: protocol.Receive, Peer: from, Tag: tag}, x, nil)
}

func collective[T Element](ctx context.Context, g *Group, c protocol.Collective, out, in []T) error {
	if Reduction(c.Reduction) > Average {
		return fmt.Errorf("there is no reduction %d", uint8(c.Reduction))
	}
	_, err := g.run(ctx, typed[T](c), bytesOf(in), bytesOf(out))
	return err
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
