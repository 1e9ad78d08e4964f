package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

func at(seconds float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(seconds * float64(time.Second)))
}

// story is a job with rank 0 on node a and rank 1 on node b.
type story struct {
	t *testing.T
	job.Job
}

func newStory(t *testing.T, maxRestarts int) *story {
	return storyOf(t, job.Spec{MaxRestarts: maxRestarts})
}

func storyOf(t *testing.T, spec job.Spec) *story {
	s := &story{t, job.Job{ID: "j", State: job.Queued, Spec: spec}}
	s.expect("queued, wants an attempt")
	return s.place()
}

func (s *story) place() *story {
	attempt := job.Attempt{Number: len(s.Attempts), Phase: job.PhasePreparing, Worlds: map[string]job.World{"r": {}}}
	attempt.History = Inheritance(s.Job)
	for rank, name := range s.nodes() {
		attempt.Placements = append(attempt.Placements, job.Placement{Node: name, Shares: []job.Share{{Role: "r", FirstRank: rank, Ranks: 1}}})
	}
	s.Attempts = append(s.Attempts, attempt)
	return s
}

// nodes are more than two if the spec names them.
func (s *story) nodes() []string {
	if s.Spec.On != nil {
		return s.Spec.On
	}
	return []string{"a", "b"}
}

func (s *story) on(rank int) *job.Placement { return &s.Latest().Placements[rank] }

func (s *story) run() *story {
	for rank := range s.nodes() {
		s.on(rank).Report = job.Report{Stage: job.StagePrepared, StorePorts: map[string]int{"r": 1}}
	}
	s.settle()
	for rank := range s.nodes() {
		s.on(rank).Report = job.Report{Stage: job.StageStarted, Ranks: []job.Rank{{Role: "r", Rank: rank}}}
	}
	return s.expect("running, attempt running")
}

func (s *story) exit(rank int, exit job.Exit) *story {
	s.on(rank).Report.Ranks[0].Exit = &exit
	s.settle()
	return s
}

func (s *story) empty(ranks ...int) *story {
	for _, rank := range ranks {
		s.on(rank).Report.Stage, s.on(rank).LogsStored = job.StageEnded, true
	}
	return s
}

func (s *story) settle() {
	for changed := true; changed; {
		s.Job, changed = Next(s.Job)
	}
}

func (s *story) expect(want string) *story {
	s.t.Helper()
	s.settle()
	got := string(s.State)
	switch {
	case s.State.Ended():
		got += ": " + s.Reason
	case WantsAttempt(s.Job):
		got += ", wants an attempt"
	default:
		got += fmt.Sprint(", attempt ", s.Latest().Phase)
	}
	assert.Equal(s.t, want, got)
	return s
}

var terminated = job.Exit{Code: -15, Signal: "SIGTERM", Stopped: true, At: at(9)}

func TestRanksGoOnlyWhenEveryNodeHasPrepared(t *testing.T) {
	s := newStory(t, 0)
	s.on(0).Report = job.Report{Stage: job.StagePrepared, StorePorts: map[string]int{"r": 1234}}
	s.expect("queued, attempt preparing")
	s.on(1).Report.Stage = job.StagePrepared
	before := s.Job
	s.expect("queued, attempt running")
	assert.Equal(t, 1234, s.Latest().Worlds["r"].MasterPort)
	assert.Zero(t, before.Latest().Worlds["r"].MasterPort, "Next changed its argument")
}

func TestSuccessWaitsForEveryRankTreeAndLog(t *testing.T) {
	s := newStory(t, 3).run()
	s.exit(0, job.Exit{}).expect("running, attempt running")
	s.exit(1, job.Exit{}).empty(0).expect("running, attempt stopping")
	s.on(1).Report.Stage = job.StageEnded
	s.expect("running, attempt ended")
	s.empty(1).expect("succeeded: every rank exited with code 0")
}

func TestRestartsRunOut(t *testing.T) {
	s := newStory(t, 1).run()
	s.exit(1, job.Exit{Code: 3}).empty(1).expect("running, attempt stopping")
	s.exit(0, job.Exit{Stopped: true}).empty(0).expect("running, wants an attempt")
	s.place().run().exit(0, job.Exit{Code: -9, Signal: "SIGKILL"}).exit(1, terminated).empty(0, 1)
	s.expect("failed: rank r/0 on a: killed by SIGKILL (after 1 restart)")
}

func TestAFailureToStartIsNotRetried(t *testing.T) {
	s := newStory(t, 5)
	s.on(1).Report.Failure = &job.Failure{Kind: job.FailureStart, Message: "no script"}
	s.empty(1).expect("queued, attempt stopping").empty(0).expect("failed: node b: no script")
}

func TestCancelling(t *testing.T) {
	queued := &story{t, job.Job{State: job.Queued, CancelledBy: "ada"}}
	queued.expect("cancelled: cancelled by ada")

	s := newStory(t, 5).run()
	s.CancelledBy = "ada"
	s.exit(0, job.Exit{Stopped: true}).exit(1, job.Exit{Stopped: true}).empty(0, 1).expect("cancelled: cancelled by ada")

	s = newStory(t, 5).run()
	s.CancelledBy = "ada"
	s.exit(0, terminated).exit(1, job.Exit{Code: 1}).empty(0, 1).expect("cancelled: cancelled by ada")
	assert.Nil(t, s.Latest().Failure, "a rank that crashes as its peer stops is not at fault")

	s = newStory(t, 5).run()
	s.CancelledBy = "ada"
	s.exit(0, job.Exit{}).exit(1, job.Exit{}).empty(0, 1).expect("succeeded: every rank exited with code 0")
}

func TestALostNodeIsNotWaitedFor(t *testing.T) {
	s := newStory(t, 0).run()
	s.on(1).Loss = &job.Failure{Kind: job.FailureNodeLost, Node: "b", Message: "silent"}
	s.expect("running, attempt stopping").exit(0, terminated).empty(0).expect("failed: node b: silent")
}

func TestBlame(t *testing.T) {
	raised := func(exception string, raisedAt, exitedAt float64) job.Exit {
		return job.Exit{Code: 1, Exception: exception, RaisedAt: at(raisedAt), At: at(exitedAt)}
	}
	stoppedAfter := func(exception string, raisedAt float64) job.Exit {
		exit := terminated
		exit.Exception, exit.RaisedAt = exception, at(raisedAt)
		return exit
	}
	const lostPeer = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:1"
	for name, c := range map[string]struct {
		firstSeen, seenLater job.Exit
		want                 string
	}{
		"the first to raise, not the first to exit":              {raised("KeyError: 2", 2, 3), raised("ValueError: 1", 1, 4), "r/1 on b: ValueError: 1"},
		"not the one who lost its peer, whatever the clocks say": {raised(lostPeer, 1, 2), job.Exit{Code: 7, At: at(5)}, "r/1 on b: exited with code 7"},
		"one that was stopped while it was exiting":              {raised(lostPeer, 2, 3), stoppedAfter("ValueError: 1", 1), "r/1 on b: ValueError: 1"},
		"not for an exception that it had survived":              {raised("KeyError: 2", 2, 3), stoppedAfter("OSError: retried", 1), "r/0 on a: KeyError: 2"},
		"a lost peer, if there is nothing better":                {raised(lostPeer, 2, 3), terminated, "r/0 on a: " + lostPeer},
		"one that left too early":                                {job.Exit{At: at(1)}, raised(lostPeer, 2, 3), "r/0 on a: exited with code 0 while others still needed it; then rank r/1 failed with " + lostPeer},
		"a download is no peer":                                  {raised("OSError: Connection reset by peer", 2, 3), stoppedAfter("ImportError: x", 1), "r/0 on a: OSError: Connection reset by peer"},
	} {
		t.Run(name, func(t *testing.T) {
			newStory(t, 0).run().exit(0, c.firstSeen).exit(1, c.seenLater).empty(0, 1).expect("failed: rank " + c.want)
		})
	}
}

func TestSilenceCountsOnlyWhileSomeoneListens(t *testing.T) {
	nodes := []node.Node{{Name: "a", LastSeenAt: at(0)}, {Name: "gone", State: node.Lost}}
	var watch Watch
	firstLoss := func(from, to float64) float64 {
		for now := from; now <= to; now++ {
			if hearing := watch.Look(nodes, at(now), 10*time.Second); hearing.Lost("a") {
				assert.True(t, hearing.Lost("gone"))
				return now
			}
		}
		return -1
	}
	assert.EqualValues(t, -1, firstLoss(100, 109), "a new leader starts counting anew")
	assert.EqualValues(t, 211, firstLoss(200, 300), "and so does one that was paused")
	nodes[0].LastSeenAt = at(210)
	assert.EqualValues(t, 221, firstLoss(212, 300))
}
