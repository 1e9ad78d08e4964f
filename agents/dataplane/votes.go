//go:build linux

package dataplane

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// votes holds each rank's vote that is still being counted.
type votes struct {
	mu      sync.Mutex // guards pending
	pending map[voter]*ballot
}

type voter struct {
	rank  int
	group uint64
}

type ballot struct {
	value   collective.Bytes
	err     error
	counted chan struct{}
}

// vote answers with the outcome of the rank's vote before, and counts this one in the
// background. So a rank waits only for one that is a whole vote behind it.
func (c *connection) vote(vote protocol.Vote) {
	p := c.plane
	group, err := p.engine.Group(vote.Group)
	if err != nil {
		c.answer(err)
		return
	}
	next := &ballot{value: protocol.AppendWords(nil, uint64(vote.Value)), counted: make(chan struct{})}
	previous := p.votes.swap(voter{c.rank, vote.Group}, next)
	// The time-out starts when the outcome is needed; a step may take any time before that.
	timeout := protocol.Duration(vote.Timeout)
	giveUp := time.AfterFunc(timeout, func() { p.engine.TimeOut(group, c.rank, timeout) })
	<-previous.counted
	giveUp.Stop()
	// Entered before the answer, so that it counts even if the rank then exits.
	finish := p.engine.Begin(context.Background(), &collective.Call{
		Signature: collective.Signature{Operation: protocol.AllReduce, Reduction: protocol.Max, Label: "a flag's poll", Type: "int64", ItemBytes: 8, Bytes: 8},
		Group:     group, Caller: c.rank, In: next.value, Out: next.value, Timeout: protocol.Duration(math.Inf(1)),
	})
	c.answer(previous.err, previous.value)
	p.running.Go(func() {
		defer close(next.counted)
		_, next.err = finish()
	})
}

// swap returns a ballot of 0 before the first.
func (v *votes) swap(who voter, next *ballot) *ballot {
	v.mu.Lock()
	defer v.mu.Unlock()
	previous := v.pending[who]
	if previous == nil {
		previous = &ballot{value: make([]byte, 8), counted: make(chan struct{})}
		close(previous.counted)
	}
	if v.pending == nil {
		v.pending = map[voter]*ballot{}
	}
	v.pending[who] = next
	return previous
}
