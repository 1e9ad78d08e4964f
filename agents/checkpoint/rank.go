//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Buffer is the result of a Reserve. The descriptor is only lent.
type Buffer struct {
	Descriptor int
	Bytes      int64
}

// manager is what one rank's Open made.
type manager struct {
	*desk
	*seat
	number   int
	local    int
	schedule protocol.Schedule
	spelled  []string // the desk's locations, as the user has them
}

// seat is one rank's place at a desk.
type seat struct {
	mu        sync.Mutex // guards the rest, and is held throughout a call that uses them
	calls     int
	told      int // of the lead's failures
	begun     *save
	stop      bool
	yields    bool
	last      int64  // the sequence number of the last that it has staged
	previous  author // of that
	restoring *restoration
}

// Serve answers one request. Its result is a Buffer, or else is for encoding as JSON.
func (a *Attempt) Serve(ctx context.Context, caller Caller, request protocol.CheckpointRequest) (any, error) {
	timeout := protocol.Duration(request.Timeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var result any
	m, err := a.manager(caller, request)
	if err == nil {
		result, err = m.serve(limited, caller, request)
	}
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		reason, _ := askLead(ctx, m.desk, callExplain, nothing{}) // or else it is the lead that does not answer
		return nil, protocol.Errorf(protocol.Timeout, "checkpoints in %s: timed out after %s; %s", m.spelled[0], timeout, cmp.Or(reason, "storage or a runner does not answer"))
	}
	if err != nil {
		return nil, forRank(err)
	}
	return result, nil
}

func (a *Attempt) manager(caller together.Caller, request protocol.CheckpointRequest) (*manager, error) {
	if request.Open != nil {
		return a.newManager(caller.Index(), request.Open)
	}
	a.Lock()
	defer a.Unlock()
	if request.Manager >= 0 && request.Manager < len(a.managers) {
		if m := a.managers[request.Manager]; m.ranks[m.local] == caller.Index() {
			return m, nil
		}
	}
	return nil, errors.New("this rank has not opened that manager")
}

func (m *manager) serve(ctx context.Context, caller Caller, r protocol.CheckpointRequest) (any, error) {
	switch {
	case r.Open != nil:
		return m.open(ctx, caller, r.Open)
	case r.Reserve != nil:
		return m.reserve(*r.Reserve)
	case r.Due != nil:
		return m.due(ctx, *r.Due)
	case r.Latest != nil:
		return m.latest(ctx)
	case r.Ping != nil:
		return askLead(ctx, m.desk, callPing, nothing{})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case r.Begin != nil:
		return m.begin(ctx, *r.Begin)
	case r.Stage != nil && m.begun != nil:
		return m.stage(ctx, caller, r.Stage)
	case r.Wait != nil:
		return nil, m.wait(ctx)
	case r.Restore != nil:
		return m.restore(ctx, caller, *r.Restore)
	case r.Want != nil && m.restoring != nil:
		return m.want(caller, *r.Want)
	case r.Fetch != nil && m.restoring != nil:
		return nil, m.fetch(ctx, caller, *r.Fetch)
	case r.Finish != nil && m.restoring != nil:
		return m.finish(ctx, caller)
	}
	return nil, errors.New("the request is empty, or out of order")
}

func (a *Attempt) newManager(index int, open *protocol.OpenCheckpoints) (*manager, error) {
	role := a.Roster.Ranks[index].Role
	m := &manager{schedule: open.Schedule, spelled: []string{cmp.Or(open.Path, a.Default.Join(role+open.Suffix).String())}}
	if open.Snapshots != "" {
		m.spelled = append(m.spelled, open.Snapshots)
	}
	var locations []storage.Location
	for _, path := range m.spelled {
		at, err := a.Resolve(path, open.Workdir, open.Variables["HOME"])
		switch {
		case err != nil:
			return nil, err
		case len(locations) > 0 && at == locations[0]:
			return nil, fmt.Errorf("snapshots need a folder other than %s itself", at)
		case len(locations) == 0 || at != locations[0].Join("snapshot"):
			locations = append(locations, at)
		}
	}
	var err error
	if m.desk, err = a.openDesk(role, locations, open); err != nil {
		return nil, err
	}
	m.local = slices.Index(m.ranks, index)
	m.seat = &m.seats[m.local]
	return m, nil
}

func (m *manager) open(ctx context.Context, caller together.Caller, open *protocol.OpenCheckpoints) (int, error) {
	s := m.schedule
	label := fmt.Sprintf("Checkpoints(%s, every=%d, snapshot_every=%d, memory_every=%d, keep=%d)", m.locations[0], s.Every, s.SnapshotEvery, s.MemoryEvery, s.Keep)
	if err := caller.Meet(label); err != nil {
		return 0, err
	}
	_, err := onFirstRank(m, caller, func() (nothing, error) {
		if open.StopFile != "" {
			defer createStopFile(m.desk, open.StopFile) // it may lie in the folder
		}
		if l := m.folder.leading(); l == nil || l.desk != m.desk {
			return nothing{}, startLead(ctx, m.desk, false)
		} else if !m.readOnly && !m.attempt.transient {
			return l.ping(ctx, nothing{})
		}
		return nothing{}, nil
	})
	if err != nil {
		return 0, err
	}
	a := m.attempt
	if !m.readOnly {
		a.Reporter.Saving(m.role)
	}
	a.Change(func() { m.number, a.managers = len(a.managers), append(a.managers, m) })
	return m.number, nil
}

// onFirstRank gives all the role's ranks the outcome of work that the first does, on the lead's node.
func onFirstRank[Result any](m *manager, caller together.Caller, work func() (Result, error)) (Result, error) {
	var a answer[Result]
	if m.first+m.local > 0 {
		a, err := together.Pick(caller, 0, a)
		if err != nil {
			return a.Result, err
		}
		return a.unpack()
	}
	result, err := work()
	if a = (answer[Result]{result, forRank(err)}); errors.Is(err, context.DeadlineExceeded) {
		a.Failure.Cause = protocol.Timeout
	}
	if m.world() == 1 {
		return result, err
	}
	encoded, _ := json.Marshal(a) // plain data
	_, shareErr := caller.Share(1, encoded)
	return result, cmp.Or(err, shareErr)
}

func (m *manager) latest(ctx context.Context) (*protocol.Latest, error) {
	found, err := askLead(ctx, m.desk, callLatest, nothing{})
	if found == nil {
		return nil, err
	}
	return &protocol.Latest{Step: found.Step, Path: strings.TrimSuffix(m.spelled[found.Shelf], "/") + "/" + found.Dir}, nil
}
