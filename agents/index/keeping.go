//go:build linux

package index

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// store seals a build's shards, has the nodes save them, and completes its record. It wants storage held.
func (c *cycle) store(serial int64, record *job.IndexVersion, spec protocol.IndexSpec) error {
	s := c.service
	counts, err := askAll[int64](s, c.order(serial, order{Seal: &nothing{}}))
	if err != nil {
		return err
	}
	for _, count := range counts {
		record.Vectors += count
	}
	if spec.Count != nil && *spec.Count != record.Vectors {
		return fmt.Errorf("it has %d vectors, and its count is %d", record.Vectors, *spec.Count)
	}
	if _, err := jointly[any](c, serial, order{Store: &storing{c.access(spec.Path, spec.Variables), *record, counts}}); err != nil {
		return err
	}
	c.Change(func() {
		saved := c.committed
		record.ID, record.Folder, record.Path, record.Nodes, record.Bytes = saved.ID, saved.Folder, saved.Path, saved.Nodes, saved.Bytes
	})
	return nil
}

func manifestOf(record job.IndexVersion) string {
	id, _ := stored.ParseID(record.ID) // it was written as one
	return record.Path + "/" + id.ManifestName()
}

func (c *cycle) access(path string, variables map[string]string) access {
	return access{path, variables, c.service.office.NextSequence()}
}

// jointly is for an order in which the nodes wait for each other. It returns the first's result, or a failure that did not come of another.
func jointly[T any](c *cycle, serial int64, o order) (first T, err error) {
	office, sequences := c.service.office, []uint64{}
	for node := range c.service.roster.Nodes {
		sequences = append(sequences, office.Send(node, c.order(serial, o), nil))
	}
	for node, sequence := range slices.Backward(sequences) {
		var failure error
		if first, failure = errand.Await[T](office, node, sequence); failure != nil && (err == nil || !strings.Contains(failure.Error(), errColleague.Message)) {
			err = failure
		}
	}
	return first, err
}

// load wants storage held.
func (c *cycle) load(serial int64, path string, variables map[string]string) (*version, error) {
	l, err := jointly[loaded](c, serial, order{Load: &loading{access: c.access(path, variables)}})
	if err != nil {
		return nil, cmp.Or(err, tellAll(c.service, c.order(serial, order{Drop: &nothing{}})))
	}
	v := &version{IndexVersion: l.Version, serial: serial, manifest: l.Manifest}
	if at, err := storage.Parse(l.Manifest); err == nil {
		dir, id := stored.SplitManifest(at)
		folder, _ := dir.Split()
		v.ID, v.Path, v.Folder, v.Bytes = id.String(), dir.String(), folder.String(), l.Bytes
	}
	return v, nil
}

// isLoss goes by the text, which is all that travels.
func isLoss(failure *protocol.Error) bool {
	return failure.Cause == protocol.Corrupt || strings.HasSuffix(failure.Message, checkpoint.OutOfReach) || strings.HasPrefix(failure.Message, stored.ErrNoCheckpoint.Error())
}

// recorded hears what becomes of the saves in the index's folder.
func (c *cycle) recorded(record job.Checkpoint) {
	c.Change(func() {
		switch record.State {
		case job.CheckpointDurable:
			c.committed = record
		case job.CheckpointDeleted:
			c.service.config.Report(job.IndexVersion{ID: record.ID, State: job.IndexDeleted})
		case job.CheckpointDamaged:
			c.service.config.Report(job.IndexVersion{ID: record.ID, State: job.IndexDamaged, Error: record.Error})
		default:
		}
	})
}

// spared returns a function that says which stored versions must stay. In doubt, all do.
func (c *cycle) spared(ctx context.Context) func(stored.Found) bool {
	s := c.service
	var trainers string
	var inUse []string
	c.Change(func() {
		for _, v := range []*version{c.ready, c.serving} {
			if v != nil {
				inUse = append(inUse, v.ID)
			}
		}
		if c.trainers != nil {
			trainers = c.trainers.Role
		}
	})
	if trainers == "" { // it is an earlier attempt's save that has been committed
		return func(stored.Found) bool { return true }
	}
	needed, err := ask[checkpoint.Mentions](s, s.roster.Ranks[s.roster.Members(trainers)[0]].Node, c.order(0, order{Mentions: &trainers}))
	if err != nil && s.office.Context().Err() == nil {
		s.notice(fmt.Sprintf("old versions of the index %s are kept for now: %v", c.name, err))
	}
	return func(found stored.Found) bool {
		if id := found.ID.String(); err != nil || slices.Contains(inUse, id) || slices.Contains(needed.IDs, id) {
			return true
		}
		v := c.labelOf(ctx, found)
		return v.Job != s.checkpoints.Job() || v.Index != c.name || v.Attempt < needed.Since
	}
}

// labelOf returns an empty one for what cannot be read, or is no version.
func (c *cycle) labelOf(ctx context.Context, found stored.Found) job.IndexVersion {
	if known, has := c.labels.Load(found.ID); has {
		return known.(job.IndexVersion)
	}
	var l label
	m, err := found.Manifest(ctx)
	if err != nil {
		return l.IndexVersion
	}
	if entry, has := m.Entries["version"]; has && json.Unmarshal(entry.Values[0].JSON, &l) != nil {
		l = label{}
	}
	if l.Job != c.service.checkpoints.Job() { // these stay, and would be read each time
		c.labels.Store(found.ID, l.IndexVersion)
	}
	return l.IndexVersion
}

// restore returns no version if the one that is named has been lost, so that it is built again.
func (c *cycle) restore(serial int64, wanted protocol.IndexRestore) (*protocol.IndexVersion, error) {
	var spec protocol.IndexSpec
	c.Change(func() {
		c.serial, c.number, spec = max(c.serial, serial), max(c.number, wanted.Number), c.trainers.Spec
		c.abandon()
	})
	c.storage.Lock()
	defer c.storage.Unlock()
	var v *version
	var err error
	if wanted.Manifest != "" {
		v, err = c.load(serial, wanted.Manifest, spec.Variables)
	}
	if failure, _ := errors.AsType[*protocol.Error](err); failure != nil && isLoss(failure) {
		c.service.notice(fmt.Sprintf("WARNING: version %d of the index %s is lost, and a new one will be built: %v", wanted.Number, c.name, err))
	} else if err != nil {
		return nil, fmt.Errorf("loading version %d of the index %s: %w", wanted.Number, c.name, err)
	} else if asked := (form{spec.Dim, spec.Type, spec.Metric}); v != nil && formOf(v.IndexVersion) != asked {
		return nil, protocol.Errorf(protocol.Mismatch, "the index %s was saved with %+v, not %+v", c.name, formOf(v.IndexVersion), asked)
	}
	return v.forRanks(), c.replace(serial, v)
}

// replace puts a version that has been loaded, or none, in the place of all others.
func (c *cycle) replace(serial int64, v *version) error {
	forRanks := v.forRanks()
	c.Change(func() {
		c.report(c.ready, job.IndexStored)
		c.ready = nil
		c.switchTo(v)
	})
	return c.serve(serial, forRanks)
}
