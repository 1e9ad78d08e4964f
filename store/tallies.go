package store

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// Tallied is something that is counted in the transaction that makes it happen.
type Tallied string

// What is counted.
const (
	TalliedEvents     Tallied = "events"     // by type
	TalliedRestarts   Tallied = "restarts"   // by the kind of the failure before
	TalliedDelays     Tallied = "delays"     // how long a FirstAttempt or a LaterAttempt waited for its slots
	TalliedBlocking   Tallied = "blocking"   // how long a durable checkpoint held up training
	TalliedDeliveries Tallied = "deliveries" // the webhook's tries, by Outcome
)

// The labels of TalliedDelays.
const (
	FirstAttempt = "first"
	LaterAttempt = "later"
)

// TallyBounds are the buckets of durations, in seconds.
var TallyBounds = []float64{0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}

// Tally is a count, or one bucket of a histogram.
type Tally struct {
	Name    Tallied
	Label   string
	UpTo    float64
	Count   int64
	Seconds float64 // the sum of the bucket's durations
}

func (c *change) count(name Tallied, label string) {
	if i := slices.IndexFunc(c.tallies, func(t Tally) bool { return t.Name == name && t.Label == label }); i >= 0 {
		c.tallies[i].Count++
	} else {
		c.tallies = append(c.tallies, Tally{Name: name, Label: label, Count: 1})
	}
}

func (c *change) observe(name Tallied, label string, duration time.Duration) {
	tally := Tally{Name: name, Label: label, UpTo: math.Inf(1), Count: 1, Seconds: max(duration, 0).Seconds()}
	if bucket, _ := slices.BinarySearch(TallyBounds, tally.Seconds); bucket < len(TallyBounds) {
		tally.UpTo = TallyBounds[bucket]
	}
	c.tallies = append(c.tallies, tally)
}

// queueTallies must follow the events' lock, under which rows can be taken in any order.
func (c *change) queueTallies(batch *pgx.Batch) {
	for _, t := range c.tallies {
		batch.Queue(`
			INSERT INTO tallies AS t (name, label, up_to, count, seconds) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (name, label, up_to) DO UPDATE SET count = t.count + $4, seconds = t.seconds + $5`,
			t.Name, t.Label, t.UpTo, t.Count, t.Seconds)
	}
}

// tallyStart counts the attempt that j is about to get.
func (c *change) tallyStart(ctx context.Context, j job.Job) error {
	label, waitingSince := FirstAttempt, j.CreatedAt
	if before := j.Latest(); before != nil && before.Failure != nil && before.EndedAt != nil {
		label, waitingSince = LaterAttempt, *before.EndedAt
		c.count(TalliedRestarts, string(before.Failure.Kind))
	}
	now, err := queryOne(ctx, c, pgx.RowTo[time.Time], `SELECT now()`) // by the clock that gave the other time
	c.observe(TalliedDelays, label, now.Sub(waitingSince))
	return err
}
