package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

func (s *story) progress(p job.Progress) *story {
	for rank := range s.nodes() {
		s.on(rank).Report.Progress = &p
	}
	return s
}

func stepped(to int64) job.Progress { return job.Progress{Steps: &job.Steps{To: to}} }

func (s *story) lose(rank int) *story {
	s.on(rank).Loss = &job.Failure{Kind: job.FailureNodeLost, Node: s.nodes()[rank], Message: "silent"}
	s.settle()
	return s.exit(1-rank, terminated).empty(1 - rank)
}

func TestARepeatedFaultStopsTheRetries(t *testing.T) {
	type ending struct {
		exception, line, bookmark string
		progress                  job.Progress
	}
	usual := ending{"ValueError: at 0x7f0000001000", "3", "x", job.Progress{}}
	const lostPeer = "RuntimeError: gloo: Connection closed by peer"
	for name, c := range map[string]struct {
		first, second ending
		stops         bool
	}{
		"the same output":      {usual, ending{"ValueError: at 0x7f0000002000", "3", "x", job.Progress{}}, true},
		"the same step":        {ending{"E", "3", "x", stepped(7)}, ending{"E", "3", "y", stepped(7)}, true},
		"another step":         {ending{"E", "3", "x", stepped(7)}, ending{"E", "3", "x", stepped(8)}, false},
		"further output":       {usual, ending{usual.exception, "3", "y", job.Progress{}}, false},
		"another line":         {usual, ending{usual.exception, "4", "x", job.Progress{}}, false},
		"another exception":    {usual, ending{"KeyError", "3", "x", job.Progress{}}, false},
		"no exception":         {ending{}, ending{}, false},
		"a long, silent run":   {usual, ending{usual.exception, "3", "x", job.Progress{Elapsed: time.Hour}}, false},
		"the loss of its peer": {ending{exception: lostPeer}, ending{exception: lostPeer}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 9)
			fail := func(e ending) {
				stopped := terminated
				stopped.Bookmark = e.bookmark
				s.run().progress(e.progress).exit(1, job.Exit{Code: 1, Exception: e.exception, Traceback: `File "a.py", line ` + e.line})
				s.exit(0, stopped).empty(0, 1).settle()
			}
			fail(c.first)
			s.expect("running, wants an attempt").place()
			if fail(c.second); c.stops {
				s.expect("failed: rank r/1 on b: " + c.second.exception + "; " + job.RepeatedFault)
			} else {
				s.expect("running, wants an attempt")
			}
		})
	}
}

func TestALostNodeCostsOnlyAJobThatStartsAfresh(t *testing.T) {
	s := storyOf(t, job.Spec{Restartable: true, MaxRestarts: 1})
	for range 3 {
		s.run().lose(1).expect("running, wants an attempt").place()
	}
	s.run().exit(0, job.Exit{Code: 1}).exit(1, terminated).empty(0, 1).expect("running, wants an attempt")
	assert.Equal(t, 1, Inheritance(s.Job).Restarts)

	s = newStory(t, 0).run()
	s.on(0).Report.SavingRoles = []string{"r"}
	s.lose(1).expect("running, wants an attempt").place().run().lose(0).expect("running, wants an attempt")

	s = newStory(t, 0)
	s.on(1).Loss = &job.Failure{Kind: job.FailureNodeLost}
	s.expect("queued, attempt stopping").empty(0).expect("queued, wants an attempt")
	s.place().run().lose(1).expect("failed: node b: silent (after 1 restart)")
}

func TestRestartsBackOffUntilThereIsProgress(t *testing.T) {
	s := newStory(t, 99)
	pauseAfter := func(p job.Progress) (pause time.Duration) {
		s.run().progress(p).exit(0, job.Exit{Code: 1}).exit(1, terminated).empty(0, 1).settle()
		s.Latest().EndedAt = new(at(0))
		for Pause(s.Job, at(0).Add(pause)) != "" {
			pause += 500 * time.Millisecond
		}
		s.place()
		return pause
	}
	var seconds []float64
	for range 10 {
		seconds = append(seconds, pauseAfter(stepped(5)).Seconds())
	}
	assert.Equal(t, []float64{0, 0.5, 1, 2, 4, 8, 16, 32, 60, 60}, seconds)
	assert.Zero(t, pauseAfter(stepped(6)))
	assert.NotZero(t, pauseAfter(job.Progress{Elapsed: time.Second}))
	assert.Zero(t, pauseAfter(job.Progress{Elapsed: 30 * time.Second}))
}

func TestMakingWay(t *testing.T) {
	preempted := &job.Failure{Kind: job.FailurePreempted, Message: "preempted"}
	interrupted := func(saves bool) *story {
		s := storyOf(t, job.Spec{Restartable: true}).run()
		if s.Latest().Interruption = preempted; saves {
			s.on(0).Report.SavingRoles = []string{"r"}
		}
		return s
	}
	yield := func(s *story) *story {
		s.on(0).Report.Yielded, s.on(1).Report.Yielded = true, true
		return s.exit(0, job.Exit{}).expect("running, attempt running").exit(1, job.Exit{}).expect("running, attempt stopping")
	}

	s := yield(interrupted(true).expect("running, attempt running"))
	s.empty(0).on(1).Report.Stage = job.StageFlushing
	s.expect("running, attempt stopping").empty(1).expect("running, wants an attempt")
	assert.Equal(t, preempted, s.Latest().Failure)
	assert.Zero(t, Inheritance(s.Job).Restarts)
	assert.True(t, s.Latest().MadeWayForGood())

	s = interrupted(false).expect("running, attempt stopping")
	s.exit(0, job.Exit{Stopped: true}).exit(1, job.Exit{Code: 1, Stopped: true}).empty(0, 1).expect("running, wants an attempt")
	s = interrupted(true).exit(0, terminated).exit(1, terminated).empty(0, 1).expect("running, wants an attempt")
	assert.False(t, s.Latest().MadeWayForGood(), "its last saves may be in memory only")
	interrupted(true).exit(0, job.Exit{}).exit(1, job.Exit{}).empty(0, 1).expect("succeeded: every rank exited with code 0")
	interrupted(true).exit(0, job.Exit{Code: 2}).exit(1, terminated).empty(0, 1).expect("failed: rank r/0 on a: exited with code 2")

	s = yield(interrupted(true))
	s.StoppedBy = "ada"
	s.empty(0, 1).expect("stopped: stopped by ada")
}

func TestBlameAllowsForSkewedClocks(t *testing.T) {
	s := newStory(t, 0).run()
	s.on(1).Report.ClockAhead = time.Hour
	s.exit(0, job.Exit{Code: 1, At: at(2)}).exit(1, job.Exit{Code: -9, Signal: "SIGKILL", OutOfMemory: true, At: at(3601)})
	s.empty(0, 1).expect("failed: rank r/1 on b: out of memory: killed by SIGKILL")
	assert.Equal(t, job.FailureOOM, s.Latest().Failure.Kind)
}

func TestNodesThatCannotReachEachOther(t *testing.T) {
	cutOff := func(s *story) *story {
		for rank := range 2 {
			s.on(rank).Report.Unreached = map[string]string{"c": "c:1: no answer"}
			s.on(rank).Report.Failure = &job.Failure{Kind: job.FailureUnreachable}
		}
		return s.empty(0, 1, 2)
	}
	spec := job.Spec{On: []string{"a", "b", "c"}, MaxRestarts: 1}
	cutOff(storyOf(t, spec)).expect("failed: node c: a cannot reach c (c:1: no answer); b cannot reach c (c:1: no answer)")

	s := storyOf(t, spec).run().exit(0, job.Exit{Code: 1}).empty(0, 1, 2).expect("running, wants an attempt")
	cutOff(s.place()).expect("running, wants an attempt")
}
