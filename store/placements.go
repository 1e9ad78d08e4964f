package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// IsPlaced reports whether a node should still have anything of a job.
func (s *Store) IsPlaced(ctx context.Context, jobID, node string) (bool, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[bool], `SELECT EXISTS (SELECT FROM placements WHERE job_id = $1 AND node = $2 AND desired)`, jobID, node)
}

// placementKey names a node's part of an attempt.
type placementKey struct {
	wire.Key
	node string
}

// compare gives the order in which placements are locked.
func (k placementKey) compare(other placementKey) int {
	return cmp.Or(cmp.Compare(k.Job, other.Job), cmp.Compare(k.Attempt, other.Attempt), cmp.Compare(k.node, other.node))
}

// placement is what decides whether a node's report is taken, and whether it may drop the attempt.
type placement struct {
	placementKey
	gist
	sequence                         int64
	lost, ended, logsStored, retired bool
}

func (p *placement) desired() bool { return !p.ended || !p.logsStored || !p.retired }

// lockPlacements returns those that exist.
func (c *change) lockPlacements(ctx context.Context, keys []placementKey) (map[placementKey]*placement, error) {
	found := make(map[placementKey]*placement, len(keys))
	_, err := queryAll(ctx, c, func(row pgx.CollectableRow) (*placement, error) {
		p := &placement{}
		err := row.Scan(&p.Job, &p.Attempt, &p.node, &p.stage, &p.ranks, &p.troubles, &p.sequence,
			&p.lost, &p.ended, &p.logsStored, &p.retired)
		found[p.placementKey] = p
		return p, err
	}, `
		SELECT p.* FROM unnest($1::text[], $2::int[], $3::text[]) AS wanted (j, a, n), LATERAL (
			SELECT job_id, attempt, node, stage, ranks_digest, troubles_digest, report_sequence,
				loss IS NOT NULL, ended, logs_stored, retired
			FROM placements WHERE (job_id, attempt, node) = (j, a, n) FOR NO KEY UPDATE) p`,
		keyArguments(slices.SortedFunc(slices.Values(keys), placementKey.compare))...)
	return found, err
}

// keyArguments returns the arguments of a statement whose first three are the columns of placements' keys.
func keyArguments(keys []placementKey, more ...any) []any {
	return append([]any{
		planAfresh,
		column(keys, func(k placementKey) string { return k.Job }),
		column(keys, func(k placementKey) int { return k.Attempt }),
		column(keys, func(k placementKey) string { return k.node }),
	}, more...)
}

// LosePlacement has an attempt go on without the failure's node, and that kill what is left of it.
func (l *Leader) LosePlacement(ctx context.Context, jobID string, attempt int, loss job.Failure) error {
	return transact(ctx, l.conn, func(c *change) error {
		_, err := c.Exec(ctx, `
			UPDATE placements SET loss = $4
			WHERE job_id = $1 AND attempt = $2 AND node = $3 AND loss IS NULL AND NOT (ended AND logs_stored)`, jobID, attempt, loss.Node, loss)
		c.command(loss.Node)
		return err
	})
}

// retirePlacements lets nodes drop the job's attempts so far, once they have reported all.
func (c *change) retirePlacements(ctx context.Context, jobID string) error {
	const unretired = ` WHERE job_id = $1 AND NOT retired `
	if _, err := c.Exec(ctx, `SELECT FROM placements`+unretired+`ORDER BY attempt, node COLLATE "C" FOR NO KEY UPDATE`, jobID); err != nil {
		return err
	}
	nodes, err := queryAll(ctx, c, pgx.RowTo[string], `UPDATE placements SET retired = true`+unretired+`RETURNING node`, jobID)
	if err != nil {
		return err
	}
	c.command(nodes...)
	return c.dropTensors(ctx, jobID)
}
