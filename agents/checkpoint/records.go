//go:build linux

package checkpoint

import (
	"slices"
	"strconv"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
)

// A node can be lost with records that its agent had yet to send. So a second node repeats
// what a save did to storage, and a later attempt reports the checkpoint that it resumes from.

// record describes a save that is staged.
func (l *lead) record(p *progress) job.Checkpoint {
	last := p.Crew[len(p.Crew)-1]
	record := job.Checkpoint{
		ID: p.ID.String(), State: job.CheckpointStaged, Role: l.desk.role, Attempt: p.Attempt, Step: p.Step, Kind: p.Kind,
		Ranks: last.First + last.Ranks, Folder: l.shelfFor(p.Kind).location.String(), At: p.At, Blocked: p.blocked,
	}
	if p.manifest != nil {
		record.Bytes = p.manifest.Bytes()
	}
	if p.Kind == job.InMemory {
		for _, h := range p.holders {
			record.Nodes = append(record.Nodes, h.Node)
		}
	}
	return record
}

// report tells the registry of a change that the upload has made to storage.
func (u *upload) report(record job.Checkpoint) {
	u.lead.desk.attempt.Reporter.Record(record)
	u.lead.Change(func() { u.reported = append(u.reported, record) })
}

// witness returns the node that is to repeat what was reported of a save, or none.
func (l *lead) witness(p *progress) stored.Peer {
	if l.desk.attempt.parent != nil { // only the lead's node knows what a child's records mean
		return stored.Peer{}
	}
	crew := peersOf(l.desk.crew)
	for _, node := range p.nodes() {
		if node != l.folder.vault.config.Self && slices.Contains(crew, node) {
			return node
		}
	}
	return stored.Peer{}
}

// reportFound is for a committed checkpoint that is about to be resumed from.
func (l *lead) reportFound(o option, m *stored.Manifest) {
	if len(l.claim.Former) == 0 || m.Job != l.claim.Job || m.ID.Epoch == l.claim.Epoch {
		return
	}
	s := l.shelves[o.shelf]
	record := job.Checkpoint{
		ID: m.ID.String(), State: job.CheckpointDurable, Role: l.desk.role, Attempt: l.claim.Former[0].Attempt, Step: m.Step, Kind: job.Snapshot,
		Ranks: m.Ranks, Bytes: m.Bytes(), Folder: s.location.String(), Path: s.location.Join(o.found.Dir).String(), At: m.Created,
	}
	if o.shelf == 0 && o.found.Dir == strconv.FormatInt(m.Step, 10) {
		record.Kind = job.Numbered
	}
	if s.nodes {
		record.Nodes = s.nodeNames(o.sites)
	}
	l.desk.attempt.Reporter.Record(record)
}
