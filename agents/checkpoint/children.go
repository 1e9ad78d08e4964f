//go:build linux

package checkpoint

import (
	"context"
	"slices"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
)

// A runner's other services save through an attempt's children, which are flushed with it but stay out of its registry.

// Spare is asked after each commit, and returns a function that says which older saves are to stay.
type Spare func(context.Context) func(stored.Found) bool

// Archive returns a child in which each node is one rank of the role "runners". Its records and notices go to the given functions.
func (a *Attempt) Archive(spare Spare, record func(job.Checkpoint), notice func(string)) *Attempt {
	config := a.AttemptConfig
	config.Roster.Ranks = nil
	for node := range a.Roster.Nodes {
		config.Roster.Ranks = append(config.Roster.Ranks, roster.Rank{Role: "runners", Rank: node, Node: node})
	}
	config.spare, config.Reporter = spare, childReporter{a.Reporter, record, notice}
	return a.adopt(config)
}

// Transient returns a child whose saves stay in memory, where another role's ranks can load them.
func (a *Attempt) Transient() *Attempt {
	config := a.AttemptConfig
	config.transient, config.Reporter = true, childReporter{a.Reporter, func(job.Checkpoint) {}, func(string) {}}
	return a.adopt(config)
}

func (a *Attempt) adopt(config AttemptConfig) *Attempt {
	child := a.vault.newAttempt(config)
	child.parent = a
	a.Change(func() { a.children = append(a.children, child) })
	return child
}

func (a *Attempt) allChildren() []*Attempt {
	a.Lock()
	defer a.Unlock()
	return slices.Clone(a.children)
}

// Job returns the ID of the attempt's job.
func (a *Attempt) Job() string { return a.vault.config.Job }

// childReporter passes on only claims, by which later jobs find a folder's nodes.
type childReporter struct {
	Reporter
	record func(job.Checkpoint)
	notice func(string)
}

func (r childReporter) Notice(_, text string)        { r.notice(text) }
func (r childReporter) Record(record job.Checkpoint) { r.record(record) }
func (childReporter) Saving(string)                  {}
func (childReporter) Halted()                        {}
func (childReporter) Yielded()                       {}
