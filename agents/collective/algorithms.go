package collective

import (
	"context"

	"github.com/rankyard/rankyard/agents/mesh"
)

// comm is all that the algorithms see: n nodes, and tagged messages between them.
// Each algorithm has the steps from its base on to itself.
type comm struct {
	mesh  *mesh.Mesh
	nodes []int
	self  int
	base  mesh.Tag
}

// Leaves room for a ring's steps over any number of nodes.
const stepsPerPhase = 1 << 16

func (c comm) size() int { return len(c.nodes) }

// phase returns a comm with steps of its own.
func (c comm) phase(number int) comm {
	c.base.Step += uint64(number) * stepsPerPhase
	return c
}

func (c comm) tag(step int) mesh.Tag {
	c.base.Step += uint64(step)
	return c.base
}

// node counts around the ring.
func (c comm) node(place int) int { return c.nodes[(place%c.size()+c.size())%c.size()] }

func (c comm) send(ctx context.Context, to, step int, data []byte) error {
	return c.mesh.Send(ctx, c.node(to), c.tag(step), data)
}

func (c comm) receive(ctx context.Context, from, step int, into []byte) error {
	return c.mesh.Expect(c.node(from), c.tag(step), into).Wait(ctx)
}

// shift sends to the next node while it receives from the one before.
func (c comm) shift(ctx context.Context, step int, out, in []byte) error {
	landing := c.mesh.Expect(c.node(c.self-1), c.tag(step), in)
	sendErr := c.send(ctx, c.self+1, step, out)
	if sendErr != nil {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		stop(sendErr)
	}
	if err := landing.Wait(ctx); err != nil {
		return err
	}
	return sendErr
}

// mergeAll gives every node the merger of all nodes' values, by recursive doubling:
// at most log2(n)+2 steps, each of a whole value. merge gets the lower nodes' value
// first, so both ends of a step compute the same, and may reuse either's memory.
func mergeAll(ctx context.Context, c comm, value []byte, merge func(low, high []byte) []byte) ([]byte, error) {
	const stepIn, stepOut, firstRound = 0, 1, 2
	core := 1
	for 2*core <= c.size() {
		core *= 2
	}
	// The first nodes pair up, to leave a power of two.
	pairs := c.size() - core
	place := func(inCore int) int { return inCore + min(inCore, pairs) }
	inCore, paired := c.self-min(c.self/2, pairs), c.self < 2*pairs
	if paired && c.self%2 == 1 {
		c.mesh.Post(c.node(c.self-1), c.tag(stepIn), value)
		return c.mesh.Take(ctx, c.node(c.self-1), c.tag(stepOut))
	}
	if paired {
		theirs, err := c.mesh.Take(ctx, c.node(c.self+1), c.tag(stepIn))
		if err != nil {
			return nil, err
		}
		value = merge(value, theirs)
	}
	for bit, step := 1, firstRound; bit < core; bit, step = 2*bit, step+1 {
		partner := c.node(place(inCore ^ bit))
		c.mesh.Post(partner, c.tag(step), value)
		theirs, err := c.mesh.Take(ctx, partner, c.tag(step))
		if err != nil {
			return nil, err
		}
		if inCore&bit == 0 {
			value = merge(value, theirs)
		} else {
			value = merge(theirs, value)
		}
	}
	if paired {
		c.mesh.Post(c.node(c.self+1), c.tag(stepOut), value)
	}
	return value, nil
}

// ringAllReduce takes 2(n-1) steps, each of an nth of the data. Every value is
// finished on one node and copied from there, so all get the same bits.
func ringAllReduce(ctx context.Context, c comm, a arithmetic, data []byte) error {
	n, item := c.size(), a.t.Size()
	chunk := func(number int) []byte {
		number = (number%n + n) % n
		return data[number*(len(data)/item)/n*item : (number+1)*(len(data)/item)/n*item]
	}
	incoming, giveBack := borrow(MaxSegment / 2)
	defer giveBack()
	for step := range n - 1 {
		own := chunk(c.self - step - 1)
		if err := c.shift(ctx, step, chunk(c.self-step), incoming[:len(own)]); err != nil {
			return err
		}
		a.combine(own, incoming[:len(own)], own)
	}
	a.conclude(chunk(c.self + 1))
	for step := range n - 1 {
		if err := c.shift(ctx, n+step, chunk(c.self+1-step), chunk(c.self-step)); err != nil {
			return err
		}
	}
	return nil
}

// chainBroadcast passes the data once around the ring from the root: each node
// receives and sends it once, and consecutive segments overlap.
func chainBroadcast(ctx context.Context, c comm, root int, data []byte) error {
	if c.self != root {
		if err := c.receive(ctx, c.self-1, 0, data); err != nil {
			return err
		}
	}
	if (c.self+1)%c.size() == root {
		return nil
	}
	return c.send(ctx, c.self+1, 0, data)
}

// chainReduce is its mirror: the total gathers around the ring and ends in the root's data.
func chainReduce(ctx context.Context, c comm, a arithmetic, root int, data []byte) error {
	if c.self != (root+1)%c.size() {
		incoming, giveBack := borrow(len(data))
		defer giveBack()
		if err := c.receive(ctx, c.self-1, 0, incoming); err != nil {
			return err
		}
		a.combine(data, incoming, data)
	}
	if c.self == root {
		a.conclude(data)
		return nil
	}
	return c.send(ctx, c.self+1, 0, data)
}
