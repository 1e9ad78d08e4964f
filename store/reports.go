package store

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// gist stands for all in a report that is more than progress.
type gist struct {
	stage           job.Stage
	ranks, troubles int64 // digests; 0 for none
}

// nodeReport is a report, ready to be stored.
type nodeReport struct {
	placementKey
	gist
	sequence int64
	encoded  []byte
	calm     bool // its node has prepared or started, and nothing has gone wrong or ended
}

// SaveReport keeps a node's report unless it has a later one. From a node that was
// lost meanwhile it takes only the news that the processes are gone.
func (s *Store) SaveReport(ctx context.Context, name string, report wire.Report) (err error) {
	r := nodeReport{placementKey: placementKey{report.Key, name}, gist: gist{stage: report.Stage}, sequence: report.Sequence, calm: isCalm(report.Report)}
	var ranksErr, troublesErr error
	if len(report.Ranks) > 0 {
		r.ranks, ranksErr = digest(report.Ranks)
	}
	if report.Failure != nil || len(report.Peers) > 0 {
		r.troubles, troublesErr = digest([]any{report.Failure, report.Peers})
	}
	r.encoded, err = json.Marshal(report.Report)
	if err = errors.Join(err, ranksErr, troublesErr); err == nil {
		_, err = s.reports.call(ctx, r)
	}
	return err
}

func isCalm(r job.Report) bool {
	return (r.Stage == job.StagePrepared || r.Stage == job.StageStarted) && r.Failure == nil &&
		!slices.ContainsFunc(r.Ranks, func(rank job.Rank) bool { return rank.Exit != nil }) &&
		!slices.ContainsFunc(slices.Collect(maps.Values(r.Peers)), func(s job.Silence) bool { return !s.Heard() })
}

func digest(value any) (int64, error) {
	encoded, err := json.Marshal(value)
	return int64(xxhash.Sum64(encoded)), err
}

// replaces lets an end win whatever its number: an agent that speaks for a dead runner may count lower.
func (r nodeReport) replaces(p *placement) bool {
	if ends := r.stage == job.StageEnded; ends != p.ended {
		return ends
	}
	return r.sequence > p.sequence
}

func (s *Store) saveReports(ctx context.Context, reports []nodeReport) ([]struct{}, error) {
	return nil, transact(ctx, s.pool, func(c *change) error {
		placements, err := c.lockPlacements(ctx, column(reports, func(r nodeReport) placementKey { return r.placementKey }))
		if err != nil {
			return err
		}
		taken, ranksChanged, reached := map[placementKey]nodeReport{}, map[string][]string{}, map[wire.Key]job.Stage{}
		for _, r := range reports {
			p := placements[r.placementKey]
			if p == nil || !r.replaces(p) {
				continue
			}
			if !p.lost && r.ranks != p.ranks {
				ranksChanged[r.Job] = append(ranksChanged[r.Job], r.node)
			}
			if r.calm && r.stage != p.stage {
				reached[r.Key] = r.stage
			} else if r.stage.Vacated() || !p.lost && r.gist != p.gist { // mere progress can wait for the worker's next look
				c.wake(TopicWorker)
			}
			taken[r.placementKey], p.gist, p.sequence, p.ended = r, r.gist, r.sequence, r.stage == job.StageEnded
			if !p.desired() {
				c.command(r.node)
			}
		}
		c.announceRanks(ranksChanged)
		if err := c.updateReports(ctx, slices.Collect(maps.Values(taken))); err != nil {
			return err
		}
		return c.wakeIfNearlyAll(ctx, reached)
	})
}

// wakeIfNearlyAll lets the worker sleep while an attempt waits for many more nodes to reach a stage, since each
// of its looks reads them all. It does not wait for the last, whose report another replica may be storing just now.
func (c *change) wakeIfNearlyAll(ctx context.Context, reached map[wire.Key]job.Stage) error {
	const few = 32
	for key, stage := range reached {
		behind, err := queryOne(ctx, c, pgx.RowTo[int], `
			SELECT count(*) FROM (SELECT FROM placements WHERE job_id = $1 AND attempt = $2 AND stage <> $3 LIMIT $4) behind`,
			key.Job, key.Attempt, stage, few)
		if err != nil || behind < few {
			c.wake(TopicWorker)
			return err
		}
	}
	return nil
}

// announceRanks emits one event for each job, which names a node only if there is just one.
func (c *change) announceRanks(nodesByJob map[string][]string) {
	for jobID, nodes := range nodesByJob {
		slices.Sort(nodes)
		event := Event{Type: "ranks.changed", Job: jobID, Message: "ranks have started or ended on " + words.List(nodes)}
		if len(nodes) == 1 {
			event.Node = nodes[0]
		}
		c.emit(event)
	}
}

func (c *change) updateReports(ctx context.Context, reports []nodeReport) error {
	_, err := c.Exec(ctx, `
		UPDATE placements p SET report = CASE WHEN p.loss IS NULL THEN sent.report ELSE p.report END, report_sequence = sequence,
			stage = sent.stage, ranks_digest = ranks, troubles_digest = troubles, ended = sent.stage = 'ended', vacated = sent.vacated
		FROM unnest($1::text[], $2::int[], $3::text[], $4::json[], $5::bigint[], $6::text[], $7::bigint[], $8::bigint[], $9::boolean[])
			AS sent (j, a, n, report, sequence, stage, ranks, troubles, vacated)
		WHERE (job_id, attempt, node) = (j, a, n)`,
		keyArguments(
			column(reports, func(r nodeReport) placementKey { return r.placementKey }),
			column(reports, func(r nodeReport) string { return string(r.encoded) }),
			column(reports, func(r nodeReport) int64 { return r.sequence }),
			column(reports, func(r nodeReport) string { return string(r.stage) }),
			column(reports, func(r nodeReport) int64 { return r.ranks }),
			column(reports, func(r nodeReport) int64 { return r.troubles }),
			column(reports, func(r nodeReport) bool { return r.stage.Vacated() }),
		)...)
	return err
}
