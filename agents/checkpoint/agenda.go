//go:build linux

package checkpoint

import (
	"context"
	"fmt"

	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// question is what a rank asks at a step. Its calls are numbered, and all ranks' must be the same.
type question struct {
	Attempt int    `json:"attempt"`
	Number  int    `json:"number"`
	Asker   string `json:"asker"`
	call
}

type call struct {
	protocol.Step
	Schedule protocol.Schedule `json:"schedule"`
}

func (c call) String() string {
	if c.Force {
		return fmt.Sprintf("save(%d)", c.Step.Step)
	}
	return fmt.Sprintf("step(%d)", c.Step.Step)
}

// decision is the answer, which all ranks get alike.
type decision struct {
	Save     *header  `json:"save,omitempty"`
	Stop     bool     `json:"stop,omitempty"`
	Yields   bool     `json:"yields,omitempty"`
	Failures failures `json:"failures,omitzero"`
}

// failures are the saves that have failed under one lead.
type failures struct {
	Count int             `json:"count"`
	Last  *protocol.Error `json:"last,omitempty"`
}

// agenda decides each question when the first asks it, and keeps the answer until the last has.
// So ranks agree without waiting for each other.
type agenda struct {
	wake.Guard
	items map[int]*item
}

type item struct {
	first    question
	answered map[string]bool
	decided  bool
	decision decision
	err      error
}

// ask starts decide, unless someone else has. That goes on if the asker gives up.
func (a *agenda) ask(ctx context.Context, q question, askers int, start func(func()), decide func() (decision, error)) (decision, error) {
	a.Lock()
	it := a.items[q.Number]
	if it == nil {
		if it = (&item{first: q, answered: map[string]bool{}}); a.items == nil {
			a.items = map[int]*item{}
		}
		a.items[q.Number] = it
		start(func() {
			outcome, err := decide()
			a.Change(func() { it.decision, it.err, it.decided = outcome, err, true })
		})
	}
	a.Unlock()
	if err := a.Await(ctx, func() bool { return it.decided }); err != nil {
		return decision{}, err
	}
	a.Lock()
	defer a.Unlock()
	if it.answered[q.Asker] = true; len(it.answered) == askers {
		delete(a.items, q.Number)
	}
	if q.call != it.first.call {
		return decision{}, protocol.Errorf(protocol.Mismatch,
			"the ranks disagree: %s called %s where %s called %s; all must make the same calls, on managers with the same settings",
			q.Asker, q.call, it.first.Asker, it.first.call)
	}
	return it.decision, it.err
}

// saves reports whether a call saves: as it was decided for a quicker asker, or else by a forecast.
func (a *agenda) saves(ctx context.Context, c call, forecast func() (bool, error)) (bool, error) {
	it := a.find(c)
	if it == nil {
		saves, err := forecast()
		if it = a.find(c); it == nil { // or else the forecast came too late
			return saves, err
		}
	}
	err := a.Await(ctx, func() bool { return it.decided })
	return err == nil && it.decision.Save != nil, err
}

func (a *agenda) find(c call) *item {
	a.Lock()
	defer a.Unlock()
	for _, it := range a.items {
		if it.first.call == c {
			return it
		}
	}
	return nil
}
