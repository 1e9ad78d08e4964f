package rank

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Group is some of a job's ranks, all of which make the same calls in the same order.
//
// A collective that times out or is cancelled still counts as made, so the group stays
// in step. It fails for the other ranks too, unless the runner already has all that it
// needs from this one.
type Group struct {
	session *Session
	parent  *Group // whose id comes before the name
	name    string
	members []int // indexes among all roles' ranks
	rank    int
	id      atomic.Pointer[uint64] // once it has been opened
	flags   sync.Map               // of *Flag, by name
}

// newGroup leaves opening to the first call, since that makes runners connect to each other.
func (s *Session) newGroup(parent *Group, name string, members []int) *Group {
	return &Group{session: s, parent: parent, name: name, members: members, rank: slices.Index(members, s.welcome.Index)}
}

// Rank returns this rank's number in the group.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks in the group.
func (g *Group) Size() int { return len(g.members) }

// Subgroup returns a group of these ranks, in this order, or nil to the others. Every member calls it.
func (g *Group) Subgroup(ctx context.Context, ranks []int) (*Group, error) {
	label := "subgroup(" + strings.ReplaceAll(fmt.Sprint(ranks), " ", ", ") + ")" // as Python writes a list
	number, err := g.run(ctx, barrier(label), nil, nil)
	if err != nil {
		return nil, err
	}
	members, chosen := make([]int, len(ranks)), map[int]bool{}
	for i, rank := range ranks {
		if rank < 0 || rank >= g.Size() || chosen[rank] {
			return nil, fmt.Errorf("a subgroup's ranks must be distinct, and from 0 to %d: %v", g.Size()-1, ranks)
		}
		members[i], chosen[rank] = g.members[rank], true
	}
	if !chosen[g.rank] {
		return nil, nil
	}
	return g.session.newGroup(g, fmt.Sprint(number), members), nil
}

// open returns the group's id.
func (g *Group) open(ctx context.Context) (uint64, error) {
	if id := g.id.Load(); id != nil {
		return *id, nil
	}
	name := g.name
	if g.parent != nil {
		parent, err := g.parent.open(ctx)
		if err != nil {
			return 0, err
		}
		name = fmt.Sprintf("%x/%s", parent, name)
	}
	id, err := g.session.pool.do(ctx, &request{kind: protocol.KindOpenGroup, body: toJSON(protocol.OpenGroup{Name: name, Members: g.members})})
	if err == nil {
		g.id.Store(&id)
	}
	return id, err
}

// run makes a call after all earlier ones of its line, and returns its number in the group.
func (g *Group) run(ctx context.Context, c protocol.Collective, in, out []byte) (uint64, error) {
	which := line{group: g}
	if paired(c) {
		which = line{g, c.Operation, c.Peer, c.Tag}
	}
	t := takeTurn(ctx, which)
	defer t.end()
	return g.runIn(ctx, t, c, in, out)
}

func (g *Group) runIn(ctx context.Context, t *turn, c protocol.Collective, in, out []byte) (uint64, error) {
	if c.In = g.session.regions.locate(in); c.Operation > protocol.AllReduce {
		c.Out = g.session.regions.locate(out)
	}
	r := &request{kind: protocol.KindCollective, source: in, target: out}
	number, err := g.send(ctx, t, r, func(id uint64) []byte {
		// The input is read only now, after the calls before it have written theirs.
		if c.Group, c.Timeout = id, seconds(ctx, defaultTimeout); c.In.Inline() {
			c.Data = in
		}
		return c.Append(nil)
	})
	switch {
	case r.settled != nil && (c.In.Region != 0 || c.Out.Region != 0):
		<-r.settled // until then the runner may use the caller's slices
	case !r.sent && ctx.Err() != nil && !paired(c):
		t.aftermath = g.forfeit
	}
	return number, err
}

// send makes a request in its turn, with a body that is made then.
func (g *Group) send(ctx context.Context, t *turn, r *request, body func(id uint64) []byte) (uint64, error) {
	if err := t.await(ctx); err != nil {
		return 0, err
	}
	id, err := g.open(ctx)
	if err != nil {
		return 0, err
	}
	r.body = body(id)
	number, err := g.session.pool.do(ctx, r)
	if r.settled != nil {
		t.aftermath = func() { <-r.settled } // or the next call could overtake it
	}
	return number, err
}

// forfeit stands in for a call that never reached the runner, and fails it for all.
// Otherwise the others would take this rank's next call for it.
func (g *Group) forfeit() {
	c := barrier(fmt.Sprintf("a call that %s/%d gave up", g.session.Role(), g.session.Rank()))
	_, _ = g.send(context.Background(), &turn{}, &request{kind: protocol.KindCollective}, func(id uint64) []byte {
		c.Group = id
		return c.Append(nil)
	})
}

func barrier(label string) protocol.Collective {
	return protocol.Collective{Operation: protocol.Barrier, Type: label, ItemBytes: 1}
}

func paired(c protocol.Collective) bool {
	return c.Operation == protocol.Send || c.Operation == protocol.Receive
}
