package rank

import (
	"context"
	"sync"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// line names calls that must reach the runner in the order in which they were made:
// a group's collectives, or its sends or receives with one peer and tag.
type line struct {
	group     *Group
	operation protocol.Operation // Send, Receive, or else 0
	peer      int
	tag       int64
}

type lines struct {
	mu   sync.Mutex               // guards last
	last map[line]<-chan struct{} // closed when the line's latest turn has ended
}

// turn is a place in a line.
type turn struct {
	ahead     <-chan struct{} // closed when all earlier turns have ended; nil if there were none
	leave     func()
	aftermath func() // what a call that was given up must still do before the next
}

func (l *lines) enter(which line) *turn {
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := make(chan struct{})
	t := &turn{ahead: l.last[which], leave: func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(ended); l.last[which] == ended {
			delete(l.last, which)
		}
	}}
	if l.last == nil {
		l.last = map[line]<-chan struct{}{}
	}
	l.last[which] = ended
	return t
}

func (t *turn) await(ctx context.Context) error {
	if t.ahead != nil {
		select {
		case <-t.ahead:
			t.ahead = nil
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return interruption(ctx, "the call's turn in its group")
	}
	return nil
}

// end does not wait.
func (t *turn) end() {
	if t.ahead == nil && t.aftermath == nil {
		t.leave()
		return
	}
	go func() {
		if t.ahead != nil {
			<-t.ahead
		}
		if t.aftermath != nil {
			t.aftermath()
		}
		t.leave()
	}()
}
