package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Desired returns all that a node should be running.
func (s *Store) Desired(ctx context.Context, name string) (desired wire.Desired, err error) {
	// Read first: assignments newer than their revision are only sent once more.
	var facts node.Facts
	err = s.pool.QueryRow(ctx, `SELECT revision, facts FROM nodes WHERE name = $1`, name).Scan(&desired.Revision, &facts)
	if err != nil {
		return desired, err
	}
	desired.Assignments, err = queryAll(ctx, s.pool, func(row pgx.CollectableRow) (wire.Assignment, error) {
		a := wire.Assignment{Node: name, Address: facts.Address, HasGPUs: len(facts.GPUs) > 0}
		var baseEnv map[string]string
		err := row.Scan(&a.Job, &a.Attempt, &a.Goal, &a.Spec, &baseEnv, &a.Shares, &a.Worlds)
		a.Spec.BaseEnv = baseEnv
		return a, err
	}, `
		SELECT p.job_id, p.attempt,
			CASE WHEN p.loss IS NOT NULL THEN 'kill'
				WHEN a.phase = 'preparing' THEN 'prepare' WHEN a.phase = 'running' THEN 'run' ELSE 'stop' END,
			j.spec, j.base_env, p.shares, a.worlds
		FROM placements p
		JOIN attempts a ON a.job_id = p.job_id AND a.number = p.attempt
		JOIN jobs j ON j.id = p.job_id
		WHERE p.node = $1 AND p.desired ORDER BY p.job_id, p.attempt`, name)
	for i, a := range desired.Assignments {
		hostsStore := slices.ContainsFunc(a.Shares, func(share job.Share) bool { return share.NodeRank == 0 })
		if err == nil && hostsStore && a.Goal == wire.Prepare {
			desired.Assignments[i].Peers, err = s.addressesOf(ctx, a.Key)
		}
		if err == nil && a.Goal == wire.Run {
			desired.Assignments[i].Mesh, err = s.meshOf(ctx, a.Key)
		}
	}
	return desired, err
}

func (s *Store) addressesOf(ctx context.Context, key wire.Key) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT DISTINCT json_array_elements_text(n.facts -> 'addresses')
		FROM placements p JOIN nodes n ON n.name = p.node WHERE p.job_id = $1 AND p.attempt = $2`, key.Job, key.Attempt)
}

func (s *Store) meshOf(ctx context.Context, key wire.Key) (*wire.Mesh, error) {
	return queryOne(ctx, s.pool, pgx.RowToAddrOfStructByPos[wire.Mesh], `
		SELECT mesh_secret::text, (
			SELECT json_agg(json_build_object('name', node, 'address', report -> 'mesh_address', 'shares', shares) ORDER BY node)
			FROM placements WHERE job_id = $1 AND attempt = $2)
		FROM attempts WHERE job_id = $1 AND number = $2`, key.Job, key.Attempt)
}

// SaveReport keeps a node's report unless it has a later one. From a node that was
// lost meanwhile it takes only the news that the processes are gone.
func (s *Store) SaveReport(ctx context.Context, name string, report wire.Report) error {
	return transact(ctx, s.pool, func(c *change) error {
		desired, err := queryOne(ctx, c, pgx.RowTo[bool], `
			UPDATE placements SET report = CASE WHEN loss IS NULL THEN $4::json ELSE report END, report_sequence = $5, ended = $6
			WHERE job_id = $1 AND attempt = $2 AND node = $3 AND NOT ended AND (report_sequence < $5 OR $6)
			RETURNING desired`,
			report.Job, report.Attempt, name, report.Report, report.Sequence, report.Stage == job.StageEnded)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if !desired {
			c.command(name)
		}
		if len(report.Ranks) > 0 {
			c.emit(Event{Type: "ranks.changed", Job: report.Job, Node: name, Message: "ranks have started or ended on " + name})
		}
		c.wake(TopicWorker)
		return err
	})
}

// retirePlacements lets nodes drop the job's attempts so far, once they have reported all.
func (c *change) retirePlacements(ctx context.Context, jobID string) error {
	nodes, err := queryAll(ctx, c, pgx.RowTo[string],
		`UPDATE placements SET retired = true WHERE job_id = $1 AND NOT retired RETURNING node`, jobID)
	c.command(nodes...)
	return err
}
