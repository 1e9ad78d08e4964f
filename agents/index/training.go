//go:build linux

package index

import (
	"context"
	"fmt"
	"time"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// trainer is a seat's part in the cycle, if it refreshes.
type trainer struct {
	trains bool
	standing
	serial    int64 // of the last build or load
	step      int64 // of the refresh under way, or the last
	published bool  // as that found the build
	warned    bool
	told      chan nothing // closed when the coordinator has had the last order
}

// Poll starts a refresh with one small all-reduce, and reports whether there is more to do.
func (s *Service) Poll(ctx context.Context, rank int, callerFor func(group string) Caller, poll protocol.Poll) (bool, error) {
	c, err := s.newCall(ctx, rank, callerFor, protocol.IndexRequest{Handle: poll.Handle})
	if err != nil {
		return false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Once any node knows of a version, all have its shards.
	highest := []int64{poll.Step, -poll.Step, c.serial, -c.serial, 0}
	if c.building && c.stock.isReady(c.serial) {
		highest[4] = 1
	}
	switch err := c.Max(highest); {
	case err != nil:
		return false, err
	case highest[0] != -highest[1]:
		return false, protocol.Errorf(protocol.Mismatch, "the ranks refresh the index %s at different steps, from %d to %d", c.spec.Name, -highest[1], highest[0])
	case highest[2] != -highest[3]:
		return false, protocol.Errorf(protocol.Mismatch, "an earlier call on the index %s failed on only some ranks", c.spec.Name)
	case poll.Step < c.step:
		return false, fmt.Errorf("refresh(%d) comes after step %d; steps go back only by loading a checkpoint that has the index", poll.Step, c.step)
	}
	c.step, c.published = poll.Step, highest[4] == 1
	return c.decide(c.step, c.published) != plan{}, nil
}

func (c *call) advance() (a protocol.Advanced, err error) {
	if err := c.join(true); err != nil {
		return a, err
	}
	p := c.decide(c.step, c.published)
	if p.adopt {
		if a.Waited, err = c.adopt(p); err != nil {
			return a, err
		}
	}
	if a.Version, a.Again, c.published = c.stock.current(), p.again, false; p.hand {
		c.serial++
		a.Hand = c.serial
	}
	return a, nil
}

// adopt returns the seconds for which staleness has held the rank up.
func (c *call) adopt(p plan) (seconds float64, err error) {
	started, counts := time.Now(), p.wait && c.hasVersion
	if counts && !c.warned && c.self.Rank == 0 {
		c.warned = true
		c.service.checkpoints.Reporter.Notice(c.self.Role, fmt.Sprintf(
			"at step %d, training waits for the index %s, which is from step %d; more builders or a higher max_stale_steps would spare that", c.step, c.spec.Name, c.builtAt))
	}
	version, err := c.awaitReady(p.wait)
	if p.wait { // or one might time out as another goes on
		err = together.Agree(c, c.service.office.Explain(err))
	}
	if err != nil {
		return 0, err
	}
	var waited time.Duration
	if counts {
		waited = time.Since(started)
	}
	c.standing = c.afterAdopting()
	c.stock.serve(version.Serial, version)
	c.tell(order{Serial: version.Serial, Adopted: &adoption{c.step, waited, p.hand}})
	return waited.Seconds(), nil
}

func (c *call) awaitReady(mustWait bool) (version *protocol.IndexVersion, err error) {
	ctx, st := c.ctx, c.stock
	if timeout := protocol.Duration(c.request.Timeout); mustWait {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, protocol.Errorf(protocol.Timeout,
			"refresh(%d) timed out after %s; the builders of the index %s have yet to publish the version from step %d", c.step, timeout, c.spec.Name, c.handedAt))
		defer cancel()
	}
	waitErr := st.Await(ctx, func() bool {
		if st.ready != nil && st.ready.Serial == c.serial {
			version = st.ready
		} else if st.trouble != nil && (mustWait || st.lost) {
			err = st.trouble
		}
		return version != nil || err != nil
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return version, err
}

// tell keeps the trainers from waiting for the coordinator. Its orders arrive one after another.
func (c *call) tell(o order) {
	if c.self.Rank != 0 {
		return
	}
	before, done := c.told, make(chan nothing)
	c.told = done
	c.service.office.Go(func() {
		defer close(done)
		if before != nil {
			<-before
		}
		_, _ = c.toCoordinator(o) // its loss is noticed by whoever waits
	})
}

func (c *call) handed(h protocol.Handed) {
	c.standing = c.afterHanding(c.step)
	c.tell(order{Serial: c.serial, Handed: &handing{c.step, h.Served}})
}

func (c *call) restore(wanted protocol.IndexRestore) (*protocol.IndexVersion, error) {
	if err := c.Meet(fmt.Sprintf("a load of the index %s from %q", c.spec.Name, wanted.Manifest)); err != nil {
		return nil, err
	}
	if err := c.join(true); err != nil {
		return nil, err
	}
	c.serial++
	c.standing, c.step = standing{maxStale: c.maxStale, minBetween: c.minBetween}, 0
	version, err := forRole[*protocol.IndexVersion](c, order{Serial: c.serial, Restore: &wanted})
	if version != nil {
		c.standing, c.step = c.afterHanding(version.BuiltAtStep).afterAdopting(), version.BuiltAtStep
	}
	return version, err
}
