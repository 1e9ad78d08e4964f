//go:build linux

package index

import (
	"fmt"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// joining makes a role an index's trainers or its builders.
type joining struct {
	Role   string
	Trains bool
	Spec   protocol.IndexSpec // with its path resolved
}

// claimPath gives a folder to one index, whose saves are then the only ones there.
func (s *Service) claimPath(spec protocol.IndexSpec) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other, taken := s.paths[spec.Path]; taken && other != spec.Name {
		return fmt.Errorf("the index %s has its versions in %s; %s needs a folder of its own", other, spec.Path, spec.Name)
	}
	s.paths[spec.Path] = spec.Name
	return nil
}

func (c *cycle) join(j joining) (err error) {
	if j.Trains {
		if err := c.service.claimPath(j.Spec); err != nil {
			return err
		}
	}
	c.Change(func() {
		own, other, verb := &c.builders, c.trainers, "builds"
		if j.Trains {
			own, other, verb = &c.trainers, c.builders, "refreshes"
		}
		switch {
		case *own != nil && (*own).Role != j.Role:
			err = fmt.Errorf("the role %s %s the index %s, and only one role can", (*own).Role, verb, c.name)
		case *own != nil && j.Trains:
			err = fmt.Errorf("the role %s has made the index %s twice; keep the first, or use another name", j.Role, c.name)
		case other != nil && other.Role == j.Role:
			err = fmt.Errorf("the role %s cannot both refresh and build the index %s", j.Role, c.name)
		case other != nil && j.Trains:
			err = compare(j.Spec, other.Spec)
		case other != nil:
			err = compare(other.Spec, j.Spec)
		}
		if err == nil {
			*own = &j
		}
	})
	if err == nil {
		c.reconsider()
	}
	return err
}

// compare lets builders leave out what only the trainers need to say.
func compare(trainers, builders protocol.IndexSpec) error {
	differ := func(setting string, a, b any) error {
		return protocol.Errorf(protocol.Mismatch, "the index %s has %s=%v for its trainers, and %v for its builders", trainers.Name, setting, a, b)
	}
	switch {
	case trainers.Dim != builders.Dim:
		return differ("dim", trainers.Dim, builders.Dim)
	case trainers.Metric != builders.Metric && builders.Metric != "ip":
		return differ("metric", trainers.Metric, builders.Metric)
	case trainers.Type != builders.Type && builders.Type != "float32":
		return differ("dtype", trainers.Type, builders.Type)
	case trainers.Count != nil && builders.Count != nil && *trainers.Count != *builders.Count:
		return differ("count", *trainers.Count, *builders.Count)
	}
	return nil
}

func (c *cycle) depart(d roster.Departure) {
	r := c.service.roster
	c.end(r.Ranks[d.Rank].Role, protocol.Errorf(protocol.PeerLost, "%s %s", r.Describe(d.Rank), d.How), d.Clean)
}

// end notes that a role takes no more part. One rank's end is enough, since its calls are collective.
func (c *cycle) end(role string, why *protocol.Error, meant bool) {
	var isNews bool
	c.Change(func() {
		if isNews = c.ended[role] == nil; isNews {
			c.ended[role], c.finished[role] = why, meant
		}
	})
	if isNews {
		c.reconsider()
	}
}

// absence says why a side is gone, or if that has yet to join, why no role is left to be it. It wants the lock held.
func (c *cycle) absence(side, other *joining) (why *protocol.Error, meant bool) {
	if side != nil {
		return c.ended[side.Role], c.finished[side.Role]
	} else if other == nil {
		return nil, false
	}
	why, meant = protocol.Errorf(protocol.Invalid, "the job has no other role"), false
	for _, rank := range c.service.roster.Ranks {
		switch {
		case rank.Role == other.Role:
		case c.ended[rank.Role] == nil:
			return nil, false
		case why.Cause != protocol.PeerLost || meant:
			why, meant = c.ended[rank.Role], c.finished[rank.Role]
		}
	}
	return why, meant
}

// reconsider drops a build that the trainers will not take, and tells them if there will be none.
func (c *cycle) reconsider() {
	var trouble *protocol.Error
	var dropped *version
	c.Change(func() {
		if why, _ := c.absence(c.trainers, c.builders); why != nil {
			dropped, trouble = c.abandon(), protocol.Errorf(why.Cause, "the index %s is no longer built: %s", c.name, why)
		} else if why, _ := c.absence(c.builders, c.trainers); why != nil {
			trouble = protocol.Errorf(why.Cause, "nobody builds the index %s: %s", c.name, why)
		}
	})
	// A node that is lost has nothing to drop, and nobody to tell.
	if trouble != nil {
		_ = tellAll(c.service, c.order(0, order{Trouble: trouble}))
	}
	if dropped != nil {
		c.storage.Lock()
		defer c.storage.Unlock()
		_ = tellAll(c.service, c.order(dropped.serial, order{Drop: &nothing{}}))
	}
}

// abandon wants the lock held.
func (c *cycle) abandon() (dropped *version) {
	dropped, c.building = c.building, nil
	c.report(dropped, job.IndexAbandoned)
	return dropped
}
