//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	progressInterval = 2 * time.Second
	sampleInterval   = 200 * time.Millisecond
	// Reading a process's memory waits while that is locked, as by a driver that hangs.
	stackPatience = 2 * time.Second
)

// noteProgress brings the report's progress and traffic up to date.
func (a *attempt) noteProgress() {
	tracker := a.progress.Load()
	if tracker == nil {
		return
	}
	a.progressAt = time.Now()
	p := tracker.Progress(a.progressAt)
	for _, r := range a.ranks {
		p.Waiting = append(p.Waiting, r.waitingShare())
	}
	a.report.Progress, a.report.Traffic, a.changed = p, a.plane.Traffic(), true
}

// sampleWaits looks at uneven times, or it could fall in step with the training.
func (a *attempt) sampleWaits(ranks []*rank) {
	for wake.Sleep(a.live, sampleInterval/2+rand.N(sampleInterval)) {
		for _, r := range ranks {
			if a.Worlds[r.Role].Size > 1 {
				r.sample()
			}
		}
	}
}

// obeyStall has the report carry the ranks' stacks for as long as the server flags a stall.
func (a *attempt) obeyStall(stall int) {
	if stall == a.stall || a.lingering {
		return
	}
	if a.stall = stall; stall == 0 {
		a.report.Stacks, a.report.StacksOf = nil, 0
		return
	}
	ranks := a.ranks
	go func() {
		stacks := a.stacksOf(ranks, true)
		a.post(func() {
			if a.stall == stall && !a.lingering {
				a.report.Stacks, a.report.StacksOf, a.changed = stacks, stall, true
			}
		})
	}()
}

// readStacks answers wire.AskStacks.
func (a *attempt) readStacks(context.Context, json.RawMessage) (any, error) {
	var ranks []*rank
	var stalled bool
	a.post(func() { ranks, stalled = a.ranks, a.stall != 0 })
	return a.stacksOf(ranks, stalled), nil
}

func (a *attempt) stacksOf(ranks []*rank, stalled bool) []job.Stack {
	read := make([]chan job.Stack, len(ranks))
	for i, r := range ranks {
		read[i] = make(chan job.Stack, 1)
		go func() { read[i] <- r.stack(stalled) }()
	}
	overdue, cancel := context.WithTimeout(context.Background(), stackPatience)
	defer cancel()
	stacks := make([]job.Stack, len(ranks))
	for i, r := range ranks {
		select {
		case stacks[i] = <-read[i]:
		case <-overdue.Done():
			if stacks[i].Error = "it is stuck in the kernel"; len(read[i]) > 0 {
				stacks[i] = <-read[i]
			}
		}
		stacks[i].RankID, stacks[i].Node = r.RankID, a.Node
	}
	return stacks
}
