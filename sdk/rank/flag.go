package rank

import (
	"context"
	"sync/atomic"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Flag lets any rank have all ranks act at the same step, without their waiting for each other in it.
//
// Every rank calls Poll once a step. What a rank set before one poll, all ranks get from the next.
type Flag struct {
	group *Group
	value atomic.Int64
}

// Flag returns the group's flag of this name, without waiting for anyone.
func (g *Group) Flag(name string) *Flag {
	flag, _ := g.flags.LoadOrStore(name, &Flag{group: g.session.newGroup(g, "flag "+name, g.members)})
	return flag.(*Flag)
}

// Set raises the flag with a positive number. Any other does nothing.
func (f *Flag) Set(value int64) {
	for old := f.value.Load(); old < value && !f.value.CompareAndSwap(old, value); {
		old = f.value.Load()
	}
}

// Poll returns the largest value that any rank had set by its previous poll, or 0.
// It waits only for a rank that has not yet made that previous poll.
func (f *Flag) Poll(ctx context.Context) (int64, error) {
	t := takeTurn(ctx, line{group: f.group})
	defer t.end()
	r, value := &request{kind: protocol.KindVote}, f.value.Swap(0)
	outcome, err := f.group.send(ctx, t, r, func(id uint64) []byte {
		return protocol.Vote{Group: id, Value: value, Timeout: seconds(ctx, defaultTimeout)}.Append(nil)
	})
	if !r.sent {
		f.Set(value)
	}
	return int64(outcome), err
}
