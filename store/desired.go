package store

import (
	"context"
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
	collects := map[string]bool{} // by job: an attempt that is flushing takes its pins from the next
	desired.Assignments, err = queryAll(ctx, s.pool, func(row pgx.CollectableRow) (wire.Assignment, error) {
		a := wire.Assignment{Node: name, Address: facts.Address, HasGPUs: len(facts.GPUs) > 0}
		var baseEnv map[string]string
		var mesh wire.Mesh
		var leads bool
		err := row.Scan(&a.Job, &a.Attempt, &a.Goal, &a.Spec, &baseEnv, &a.Shares, &a.Worlds, &mesh.Secret, (*[]wire.MeshNode)(&mesh.Nodes),
			&a.Origin, &a.Owner, &a.Secret, &a.Storage, &a.Encrypt, &a.Orders.Saves, &a.Orders.Stop, &a.Orders.Cancel,
			&a.Orders.Yield, &a.Orders.Stall, &a.Orders.Pressed, &a.Orders.Failed, &leads, &a.Lost)
		collects[a.Job] = collects[a.Job] || leads
		if a.Spec.BaseEnv = baseEnv; a.Goal == wire.Run {
			a.Mesh = &mesh
		}
		return a, err
	}, `
		SELECT p.job_id, p.attempt,
			CASE WHEN p.loss IS NOT NULL THEN 'kill'
				WHEN a.phase = 'preparing' THEN 'prepare' WHEN a.phase = 'running' THEN 'run' ELSE 'stop' END,
			j.spec, j.base_env, p.shares, a.worlds, a.mesh_secret::text, a.mesh_nodes,
			j.origin, j.owner, j.secret::text, j.storage, j.encrypted, a.saves, a.stop_ordered, j.cancelled_by <> '',
			coalesce(a.interruption ->> 'kind', ''), CASE WHEN a.alerts ->> 'stalled' = 'true' THEN (a.alerts ->> 'stalls')::int ELSE 0 END,
			a.interruption ->> 'for' IS NOT NULL,
			CASE WHEN a.failure ->> 'kind' IS DISTINCT FROM a.interruption ->> 'kind' THEN a.failure END, `+leadsRoleOrMesh+`,
			(SELECT array_agg(node) FROM placements WHERE job_id = p.job_id AND attempt = p.attempt - 1 AND loss IS NOT NULL)
		FROM placements p
		JOIN attempts a ON a.job_id = p.job_id AND a.number = p.attempt
		JOIN jobs j ON j.id = p.job_id
		WHERE p.node = $1 AND p.desired ORDER BY p.job_id, p.attempt`, name)
	for i, a := range desired.Assignments {
		if err == nil {
			err = s.complete(ctx, &desired.Assignments[i], collects[a.Job])
		}
	}
	return desired, err
}

// complete adds what only some assignments need.
func (s *Store) complete(ctx context.Context, a *wire.Assignment, collects bool) (err error) {
	leadsRole := slices.ContainsFunc(a.Shares, func(share job.Share) bool { return share.NodeRank == 0 })
	if collects {
		a.Orders.Pinned, err = s.pinnedCheckpoints(ctx)
	}
	if err == nil && leadsRole && a.Goal == wire.Prepare {
		a.Peers, err = s.addressesOf(ctx, a.Key)
	}
	if err == nil && (a.Goal == wire.Prepare || a.Goal == wire.Run) {
		a.OthersKeepFolders, err = s.othersKeepFolders(ctx, a.Key)
	}
	return err
}

func (s *Store) addressesOf(ctx context.Context, key wire.Key) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT DISTINCT json_array_elements_text(n.facts -> 'addresses')
		FROM placements p JOIN nodes n ON n.name = p.node WHERE p.job_id = $1 AND p.attempt = $2`, key.Job, key.Attempt)
}
