package exporter

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

var (
	jobsEnded = describe("jobs_ended_total", "Jobs that have ended.", "state")
	restarts  = describe("restarts_total", "Attempts after a job's first, by what ended the one before.", "cause")
	stalls    = describe("stalls_total", "Stalls that have been flagged.")
	saves     = describe("checkpoint_saves_total", "Saves to storage.", "result")
	tries     = describe("webhook_tries_total", "The webhook's tries to deliver a message.", "result")
	delays    = describe("scheduling_delay_seconds", "Time from a job's submission, or the end of its last attempt, until it had slots.", "attempt")
	blocking  = describe("checkpoint_blocked_seconds", "The longest that a durable checkpoint held up any rank.")
)

// tallies sends every series from the start, at zero, or increase() would miss its first count.
func (s scrape) tallies(all []store.Tally) {
	type series struct {
		name  store.Tallied
		label string
	}
	counts, buckets := map[series]float64{}, map[series][]store.Tally{}
	for _, t := range all {
		of := series{t.Name, t.Label}
		counts[of], buckets[of] = counts[of]+float64(t.Count), append(buckets[of], t)
	}
	for _, state := range []job.State{job.Succeeded, job.Stopped, job.Failed, job.Cancelled} {
		s.counter(jobsEnded, counts[series{store.TalliedEvents, "job." + string(state)}], string(state))
	}
	for _, kind := range job.FailureKinds {
		s.counter(restarts, counts[series{store.TalliedRestarts, string(kind)}], string(kind))
	}
	s.counter(stalls, counts[series{store.TalliedEvents, "job.stalled"}])
	for _, state := range []job.CheckpointState{job.CheckpointDurable, job.CheckpointFailed} {
		s.counter(saves, counts[series{store.TalliedEvents, "checkpoint." + string(state)}], string(state))
	}
	for _, outcome := range []store.Outcome{store.Delivered, store.Postponed, store.Dropped} {
		s.counter(tries, counts[series{store.TalliedDeliveries, string(outcome)}], string(outcome))
	}
	for _, attempt := range []string{store.FirstAttempt, store.LaterAttempt} {
		s.histogram(delays, buckets[series{store.TalliedDelays, attempt}], attempt)
	}
	s.histogram(blocking, buckets[series{store.TalliedBlocking, ""}])
}

func (s scrape) histogram(description *prometheus.Desc, buckets []store.Tally, labels ...string) {
	var count uint64
	var seconds float64
	for _, bucket := range buckets {
		count, seconds = count+uint64(bucket.Count), seconds+bucket.Seconds
	}
	cumulative := map[float64]uint64{}
	for _, bound := range store.TallyBounds {
		cumulative[bound] = 0
		for _, bucket := range buckets {
			if bucket.UpTo <= bound {
				cumulative[bound] += uint64(bucket.Count)
			}
		}
	}
	s <- prometheus.MustNewConstHistogram(description, count, seconds, cumulative, labels...)
}
