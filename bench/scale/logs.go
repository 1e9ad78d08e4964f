//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
)

// ingest is how one stretch of output went.
type ingest struct {
	lines int
	took  time.Duration // from the first line until the last was acknowledged
	lag   time.Duration // from the last line until then
	cost  cost          // meanwhile, of all that server and Postgres did
}

func (i ingest) perSecond() int { return int(float64(i.lines) / i.took.Seconds()) }

func (i ingest) String() string {
	return fmt.Sprintf("%s a second; the last of %s after %s; processor time %s", whole(i.perSecond()), whole(i.lines), span(i.lag), i.cost)
}

// measureLogs has every rank print so many lines, spread evenly over a time that may be 0.
func (c *cluster) measureLogs(ctx context.Context, jobID string, linesPerRank int, over time.Duration) (ingest, error) {
	before, err := c.storedLines(ctx, jobID)
	if err != nil {
		return ingest{}, err
	}
	turns, linesPerTurn := linesPerRank*len(c.agents), 1
	if over == 0 {
		turns, linesPerTurn = len(c.agents), linesPerRank
	}
	ends, began, spent := map[*agent]int64{}, time.Now(), c.costSoFar()
	for turn := range turns {
		if early := time.Until(began.Add(over * time.Duration(turn) / time.Duration(turns))); early > time.Millisecond {
			wake.Sleep(ctx, early)
		}
		a := c.agents[turn%len(c.agents)]
		ends[a] = a.allRunners()[0].print(linesPerTurn)
	}
	printed := time.Now()
	if err := c.awaitAgents(ctx, "to have its log stored", func(a *agent) bool { return a.allRunners()[0].stored.Load() >= ends[a] }); err != nil {
		return ingest{}, err
	}
	result := ingest{lines: linesPerRank * ranksPerNode * len(c.agents), took: time.Since(began), lag: time.Since(printed), cost: c.costSoFar().minus(spent)}
	after, err := c.storedLines(ctx, jobID)
	if err == nil && after-before != result.lines {
		err = fmt.Errorf("%d lines were printed, and %d are in the database", result.lines, after-before)
	}
	return result, err
}

// storedLines counts those of runner.print, which alone writes to standard output.
func (c *cluster) storedLines(ctx context.Context, jobID string) (count int, err error) {
	err = c.database.QueryRow(ctx, `SELECT count(*) FROM log_lines WHERE job_id = $1 AND stream = 'stdout'`, jobID).Scan(&count)
	return count, err
}
