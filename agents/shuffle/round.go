//go:build linux

package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const reportInterval = 250 * time.Millisecond

// round is what a node's ranks share of one round. A failure anywhere ends it everywhere.
type round struct {
	name
	service  *Service
	crew     crew
	ctx      context.Context
	cancel   context.CancelCauseFunc
	pacer    *pacer
	running  sync.WaitGroup
	exchange *exchange // unless it is a survey

	present, left int // of the local ranks; guarded by the service's mu

	mu       sync.Mutex // guards progress
	progress job.Shuffle
}

var errOver = errors.New("the round is over")

// run does the rank's part of a round, and returns the outcome that all ranks agree on.
// The first of the node's ranks to come has start called.
func (c *call) run(start func(*round), work func(*round) error) error {
	r := c.join(start)
	c.joined = true
	gone := protocol.Errorf(protocol.PeerLost, "%s left in the middle of a shuffle: it has ended, or was interrupted", c.describe())
	defer context.AfterFunc(c.ctx, func() { r.abort(gone) })()
	err := work(r)
	if c.ctx.Err() != nil {
		err = gone
	}
	if err != nil {
		r.abort(err)
		err = context.Cause(r.ctx)
	}
	err = c.agree(err)
	r.leave(err)
	return err
}

func (c *call) join(start func(*round)) *round {
	s := c.service
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.rounds[c.name]
	if r == nil {
		r = &round{name: c.name, service: s, crew: c.crew, pacer: newPacer(cmp.Or(c.request.Tuning.BackgroundBytesPerS, defaultRate))}
		r.progress = job.Shuffle{Role: c.name.Role, Name: fmt.Sprint(c.name.Line, "/", c.name.Round), StartedAt: time.Now()}
		r.ctx, r.cancel = context.WithCancelCause(context.Background())
		s.rounds[c.name] = r
		s.update(r)
		start(r)
		r.running.Go(func() { r.watch(protocol.Duration(c.request.Timeout)) })
	}
	if r.present++; !c.request.Background {
		r.pacer.hurry()
	}
	return r
}

func (r *round) leave(outcome error) {
	s := r.service
	s.mu.Lock()
	r.present, r.left = r.present-1, r.left+1
	last := r.present == 0 && (r.left == len(r.crew.local) || outcome != nil)
	if last {
		delete(s.rounds, r.name)
	}
	s.mu.Unlock()
	if !last {
		return
	}
	r.cancel(errOver)
	r.running.Wait()
	r.note(func(p *job.Shuffle) {
		switch failure := s.forRank(outcome); {
		case failure == nil:
			p.Phase = job.ShuffleDone
		case failure.Cause == protocol.PeerLost && r.pacer.throttled():
			p.Phase = job.ShuffleAbandoned
		default:
			p.Phase, p.Error = job.ShuffleFailed, failure.Message
		}
	})
	r.report()
	if r.exchange != nil {
		r.exchange.close(outcome != nil)
	}
}

// abort does nothing to a round that has ended.
func (r *round) abort(err error) {
	if r.ctx.Err() == nil {
		failure := r.service.forRank(err)
		r.cancel(failure)
		r.service.tellAll(r.crew.nodes, notice{r.name, failure})
	}
}

// atOnce runs work on several goroutines, and aborts the round as soon as one fails.
func (r *round) atOnce(count int, work func(i int) error) error {
	var workers sync.WaitGroup
	for i := range count {
		workers.Go(func() {
			if err := work(i); err != nil {
				r.abort(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(r.ctx)
}

// watch reports the round's progress, and ends it if someone has waited for it too long.
func (r *round) watch(timeout time.Duration) {
	hurried, ticks := r.pacer.hurried, time.Tick(reportInterval)
	var overdue <-chan time.Time
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-hurried:
			hurried, overdue = nil, time.After(timeout)
		case <-overdue:
			r.abort(protocol.Errorf(protocol.Timeout, "the shuffle timed out after %s; %s", timeout, r.status()))
		case <-ticks:
			r.report()
		}
	}
}

func (r *round) nodeName(place int) string { return r.service.roster.Nodes[r.crew.nodes[place]].Name }

func (r *round) status() string {
	p := r.snapshot()
	status := fmt.Sprintf("%s is %s, at %d of %d", r.nodeName(r.crew.self), p.Phase, p.Done, p.Total)
	if r.exchange != nil {
		status += r.exchange.awaited()
	}
	return status
}

func (r *round) note(change func(*job.Shuffle)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.progress)
}

func (r *round) snapshot() job.Shuffle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

func (r *round) report() {
	p := r.snapshot()
	if p.At, p.Throttled = time.Now(), r.pacer.throttled(); r.exchange != nil {
		_, p.SpilledBytes = r.exchange.pages.Usage()
	}
	r.service.config.Report(p)
}
