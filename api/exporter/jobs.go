package exporter

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

// describeOfJob labels by id, since a name is its user's text; and job is Prometheus's own label.
func describeOfJob(name, help string, labels ...string) *prometheus.Desc {
	return describe("job_"+name, help, append([]string{"job_id"}, labels...)...)
}

var (
	jobSlots      = describeOfJob("slots", "Slots of a job's latest attempt.")
	jobStep       = describeOfJob("step", "The furthest step that a job's latest attempt has reported.")
	jobRestarts   = describeOfJob("restarts_total", "A job's attempts that followed a failure, and not an interruption by the scheduler.")
	jobGoodput    = describeOfJob("goodput_ratio", "The useful part of the time for which a job has held its slots.")
	jobTime       = describeOfJob("time_seconds", "How a job's time has gone. Useful time turns into repeated time after a restart.", "spent")
	jobStalled    = describeOfJob("stalled", "Whether a job is stalled.")
	jobStraggling = describeOfJob("straggling", "Whether a job's ranks keep waiting for one of them.")
	saveAge       = describeOfJob("checkpoint_age_seconds", "How long a job has run since its newest durable checkpoint, or without one.")
	saveBlocked   = describeOfJob("checkpoint_blocked_seconds_total", "Time for which saves have held up a job.")
	saveFailing   = describeOfJob("checkpoint_failing", "Whether a job's save has failed, with none committed since.")
	indexStale    = describeOfJob("index_staleness_steps", "Steps since the weights of the stalest index that a job serves.")
	indexWaited   = describeOfJob("index_wait_seconds_total", "Time for which a job's trainers have waited for its indexes.")
)

func (s scrape) job(v store.Vitals, now time.Time) {
	latest := v.Latest()
	if latest == nil {
		return
	}
	var held int
	for _, placement := range latest.Placements {
		held += placement.Slots
	}
	s.gauge(jobSlots, float64(held), v.ID)
	s.counter(jobRestarts, float64(restartsAfterFailure(v.Job)), v.ID)
	running := latest.Phase == job.PhaseRunning // an attempt keeps the alerts that it ended with
	s.gauge(jobStalled, oneIf(running && latest.Alerts.Stalled), v.ID)
	s.gauge(jobStraggling, oneIf(running && latest.Alerts.Straggler != nil), v.ID)
	s.goodput(v.ID, v.Goodput(now))
	if latest.Saves() {
		s.gauge(saveAge, timeRunSince(v.Job, *cmp.Or(v.SavedAt, &time.Time{}), now).Seconds(), v.ID)
		s.counter(saveBlocked, timeBlocked(v.Job).Seconds(), v.ID)
		s.gauge(saveFailing, oneIf(v.SavesFailing), v.ID)
	}
	if step, reported := latest.Step(); reported {
		s.gauge(jobStep, float64(step), v.ID)
		if v.IndexBuiltAt != nil {
			s.gauge(indexStale, float64(max(step-*v.IndexBuiltAt, 0)), v.ID)
		}
	}
	if v.IndexWaited != nil {
		s.counter(indexWaited, time.Duration(*v.IndexWaited).Seconds(), v.ID)
	}
}

func (s scrape) goodput(jobID string, g job.Goodput) {
	s.gauge(jobGoodput, g.Share(), jobID)
	for spent, duration := range map[string]time.Duration{
		"useful": g.Useful, "repeated": g.Repeated, "starting": g.Starting, "saving": g.Saving, "stalled": g.Stalled, "queued": g.Queued,
	} {
		s.gauge(jobTime, duration.Seconds(), jobID, spent)
	}
}

func restartsAfterFailure(j job.Job) (count int) {
	for _, attempt := range j.Attempts[:len(j.Attempts)-1] {
		if attempt.Failed() {
			count++
		}
	}
	return count
}

// timeRunSince leaves out time in the queue, during which no work is put at risk.
func timeRunSince(j job.Job, since, now time.Time) (total time.Duration) {
	for _, attempt := range j.Attempts {
		from := attempt.StartedAt
		if since.After(from) {
			from = since
		}
		total += max(cmp.Or(attempt.EndedAt, &now).Sub(from), 0)
	}
	return total
}

// timeBlocked never falls, unlike goodput's figure, which follows whichever node is ahead.
func timeBlocked(j job.Job) (total time.Duration) {
	for _, attempt := range j.Attempts {
		var longest time.Duration
		for _, placement := range attempt.Placements {
			if progress := placement.Report.Progress; progress != nil {
				longest = max(longest, progress.Saving)
			}
		}
		total += longest
	}
	return total
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
