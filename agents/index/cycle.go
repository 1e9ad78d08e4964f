//go:build linux

package index

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

type handing struct {
	Step   int64
	Served []int64
}

type adoption struct {
	Step   int64
	Waited time.Duration
	Hands  bool // the trainers are now copying their encoder
}

// version is a build, or what has come of one.
type version struct {
	job.IndexVersion
	serial   int64
	served   []int64
	manifest string
}

// cycle is the coordinator's view of one index.
type cycle struct {
	service *Service
	name    string
	storage sync.Mutex // held while the nodes store or load, and guards openers
	openers int
	labels  sync.Map // of other jobs' versions in its folder, by ID

	wake.Guard         // of the rest; reports are made with it held, and so are in order
	trainers, builders *joining
	ended              map[string]*protocol.Error // by role: why it takes no more part
	finished           map[string]bool            // and whether that was meant
	loss               *protocol.Error
	serial, number     int64 // the highest so far
	building           *version
	ready, serving     *version
	committed          job.Checkpoint
}

// newCycle wants the service's mu held.
func newCycle(s *Service, name string) *cycle {
	c := &cycle{service: s, name: name, loss: s.loss, ended: map[string]*protocol.Error{}, finished: map[string]bool{}}
	s.departures(func(d roster.Departure) { s.office.Go(func() { c.depart(d) }) })
	return c
}

// report wants the lock held.
func (c *cycle) report(v *version, state job.IndexState) {
	if v != nil {
		v.State = state
		c.service.config.Report(v.IndexVersion)
	}
}

func (c *cycle) order(serial int64, o order) order {
	o.Index, o.Serial = c.name, serial
	return o
}

func (c *cycle) handed(serial int64, h handing) {
	c.Change(func() {
		if c.trainers == nil || serial <= c.serial || c.ended[c.trainers.Role] != nil {
			return
		}
		s, spec := c.service, c.trainers.Spec
		c.serial, c.number = serial, c.number+1
		c.building = &version{serial: serial, served: h.Served, IndexVersion: job.IndexVersion{
			Job: s.checkpoints.Job(), Index: c.name, Attempt: s.checkpoints.Number, Number: c.number,
			BuiltAtStep: h.Step, Dim: spec.Dim, Type: spec.Type, Metric: spec.Metric, StartedAt: time.Now(),
		}}
	})
}

// next returns the build to make, with empty shards, or nil when the trainers have finished.
func (c *cycle) next(timeout time.Duration) (*protocol.Build, error) {
	s := c.service
	ctx, cancel := context.WithTimeoutCause(s.office.Context(), timeout,
		protocol.Errorf(protocol.Timeout, "waiting for the next build of the index %s timed out after %s; its trainers have handed over no weights", c.name, timeout))
	defer cancel()
	for {
		var v *version
		var trainers *joining
		var why *protocol.Error
		var meant bool
		var inUse int64
		err := c.Await(ctx, func() bool {
			why, meant = c.absence(c.trainers, c.builders)
			why = cmp.Or(why, c.loss)
			if v, trainers = c.building, c.trainers; c.serving != nil {
				inUse = c.serving.serial
			}
			return why != nil || v != nil
		})
		switch {
		case err != nil || meant:
			return nil, err
		case why != nil:
			return nil, protocol.Errorf(why.Cause, "nobody refreshes the index %s: %s", c.name, why)
		}
		weights, err := s.Encoders.Fingerprint(ctx, trainers.Role, encoderPlace(c.name), v.serial)
		if err == nil {
			err = tellAll(s, c.order(inUse, order{Retire: &nothing{}}))
		}
		if err == nil {
			err = tellAll(s, c.order(v.serial, order{Prepare: &form{trainers.Spec.Dim, trainers.Spec.Type, trainers.Spec.Metric}}))
		}
		var build *protocol.Build
		c.Change(func() {
			if c.building != v {
				err = nil
			} else if err == nil {
				v.Weights, v.Error = weights, ""
				c.report(v, job.IndexBuilding)
				build = &protocol.Build{Serial: v.serial, Number: v.Number, Step: v.BuiltAtStep, From: trainers.Role, Served: v.served}
			}
		})
		if build != nil || err != nil {
			return build, err
		}
	}
}

// publish reports whether the build was still wanted.
func (c *cycle) publish(serial int64) (bool, error) {
	c.storage.Lock()
	defer c.storage.Unlock()
	var v *version
	var record job.IndexVersion
	var spec protocol.IndexSpec
	c.Change(func() {
		if c.building != nil && c.building.serial == serial && c.builders != nil {
			v, record, spec = c.building, c.building.IndexVersion, c.trainers.Spec
			spec.Count = cmp.Or(spec.Count, c.builders.Spec.Count)
		}
	})
	if v == nil {
		return false, nil
	}
	record.State, record.Error, record.BuildTime = "", "", time.Since(record.StartedAt)
	err := c.store(serial, &record, spec)
	var ready *protocol.IndexVersion
	c.Change(func() {
		switch wanted := c.building == v; {
		case err != nil && wanted:
			v.Error = err.Error()
			c.report(v, job.IndexFailed)
		case err != nil:
			err = nil
		case wanted:
			v.IndexVersion, v.manifest, c.building, c.ready = record, manifestOf(record), nil, v
			c.report(v, job.IndexReady)
			ready = v.forRanks()
		default:
			c.report(&version{IndexVersion: record}, job.IndexStored)
		}
	})
	if err != nil {
		empty := tellAll(c.service, c.order(serial, order{Prepare: new(formOf(record))}))
		return false, cmp.Or(empty, fmt.Errorf("version %d of the index %s cannot be published: %w", record.Number, c.name, err))
	} else if ready == nil {
		return false, nil
	}
	return true, tellAll(c.service, c.order(serial, order{Ready: ready}))
}

func (v *version) forRanks() *protocol.IndexVersion {
	if v == nil {
		return nil
	}
	return &protocol.IndexVersion{
		Index: v.Index, Serial: v.serial, Number: v.Number, Attempt: v.Attempt, BuiltAtStep: v.BuiltAtStep,
		Vectors: v.Vectors, Dim: v.Dim, Metric: v.Metric, Manifest: v.manifest,
	}
}

func (c *cycle) adopted(serial int64, a adoption) {
	var adopted *protocol.IndexVersion
	c.Change(func() {
		if v := c.ready; v != nil && v.serial == serial {
			v.AdoptedAtStep, v.Waited, adopted = &a.Step, a.Waited, v.forRanks()
			v.AdoptedAt, c.ready = time.Now(), nil
			c.switchTo(v)
		}
	})
	// Whoever needs a lost node is told.
	if adopted != nil && a.Hands { // freeing the old shards would slow that copy, so it is left to the next build
		_ = tellAll(c.service, c.order(serial, order{Serve: &serving{adopted}}))
	} else if adopted != nil {
		_ = c.serve(serial, adopted)
	}
}

// switchTo wants the lock held.
func (c *cycle) switchTo(v *version) {
	c.report(c.serving, job.IndexStored)
	c.report(v, job.IndexServing)
	c.serving = v
}

// serve frees the older shards only when no node would start a search on them.
func (c *cycle) serve(serial int64, v *protocol.IndexVersion) error {
	err := tellAll(c.service, c.order(serial, order{Serve: &serving{v}}))
	return cmp.Or(err, tellAll(c.service, c.order(serial, order{Retire: &nothing{}})))
}
