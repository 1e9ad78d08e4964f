package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Desired returns all that a node should be running. Its parts are shared with other nodes', and must not be changed.
func (s *Store) Desired(ctx context.Context, name string) (wire.Desired, error) {
	desired, err := s.wishes.call(ctx, name)
	if err == nil && desired.Revision == 0 {
		err = ErrNotFound
	}
	return desired, err
}

// part is what an assignment has that is its node's own.
type part struct {
	placementKey
	shares      []job.Share
	stage       job.Stage
	lost, leads bool
}

// desiredOf reads what an attempt's nodes have in common once for all of them.
func (s *Store) desiredOf(ctx context.Context, names []string) ([]wire.Desired, error) {
	// Read first: assignments newer than their revision are only sent once more.
	revisions, facts, err := s.revisionsOf(ctx, names)
	if err != nil {
		return nil, err
	}
	var parts []part
	var common map[wire.Key]wire.Assignment
	err = pgx.BeginTxFunc(ctx, s.pool, snapshot, func(tx pgx.Tx) (err error) {
		if parts, err = partsOf(ctx, tx, names); err == nil {
			common, err = commonTo(ctx, tx, parts)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	type nodeJob struct{ node, job string }
	collects := map[nodeJob]bool{} // an attempt that is flushing takes its pins from the next
	for _, p := range parts {
		if p.leads {
			collects[nodeJob{p.node, p.Job}] = true
		}
	}
	var pinned []string
	if len(collects) > 0 {
		pinned, err = s.pinnedCheckpoints(ctx)
	}
	assignments := map[string][]wire.Assignment{}
	for _, p := range parts {
		a := p.assignment(common[p.Key], facts[p.node])
		if collects[nodeJob{p.node, p.Job}] {
			a.Orders.Pinned = pinned
		}
		assignments[p.node] = append(assignments[p.node], a)
	}
	return column(names, func(name string) wire.Desired {
		return wire.Desired{Revision: revisions[name], Assignments: append([]wire.Assignment{}, assignments[name]...)}
	}), err
}

func (s *Store) revisionsOf(ctx context.Context, names []string) (map[string]int64, map[string]node.Facts, error) {
	revisions, facts := map[string]int64{}, map[string]node.Facts{}
	_, err := queryAll(ctx, s.pool, func(row pgx.CollectableRow) (n node.Node, err error) {
		var revision int64
		err = row.Scan(&n.Name, &revision, decodedFacts.into(&n.Facts))
		revisions[n.Name], facts[n.Name] = revision, n.Facts
		return n, err
	}, `SELECT name, revision, facts FROM nodes WHERE name = ANY($1)`, planAfresh, names)
	return revisions, facts, err
}

func partsOf(ctx context.Context, db database, names []string) ([]part, error) {
	return queryAll(ctx, db, func(row pgx.CollectableRow) (p part, err error) {
		err = row.Scan(&p.Job, &p.Attempt, &p.node, decodedShares.into(&p.shares), &p.stage, &p.lost, &p.leads)
		return p, err
	}, `
		SELECT job_id, attempt, node, shares, stage, loss IS NOT NULL, `+leadsRoleOrMesh+`
		FROM placements p WHERE node = ANY($1) AND desired ORDER BY job_id, attempt`, planAfresh, names)
}

// The lists of all of an attempt's nodes go only to those that have a use for them.
func (p part) needsMesh() bool { return p.stage == job.StagePending || p.stage == job.StagePrepared }

func (p part) needsPeers() bool {
	return slices.ContainsFunc(p.shares, func(share job.Share) bool { return share.NodeRank == 0 })
}

func (p part) assignment(a wire.Assignment, facts node.Facts) wire.Assignment {
	a.Node, a.Address, a.HasGPUs, a.Shares = p.node, facts.Address, len(facts.GPUs) > 0, p.shares
	if p.lost {
		a.Goal, a.OthersKeepFolders = wire.Kill, false
	}
	if a.Goal != wire.Run || !p.needsMesh() {
		a.Mesh = nil
	}
	if a.Goal != wire.Prepare || !p.needsPeers() {
		a.Peers = nil
	}
	return a
}

// commonTo returns, for each attempt of the parts, an assignment without what is a node's own.
func commonTo(ctx context.Context, db database, parts []part) (map[wire.Key]wire.Assignment, error) {
	type needs struct{ mesh, peers bool }
	needed, common := map[wire.Key]needs{}, map[wire.Key]wire.Assignment{}
	for _, p := range parts {
		needed[p.Key] = needs{needed[p.Key].mesh || p.needsMesh(), needed[p.Key].peers || p.needsPeers()}
	}
	keys := slices.Collect(maps.Keys(needed))
	_, err := queryAll(ctx, db, func(row pgx.CollectableRow) (a wire.Assignment, err error) {
		var baseEnv map[string]string
		a.Mesh = &wire.Mesh{}
		err = row.Scan(&a.Job, &a.Attempt, &a.Goal, &a.Spec, &baseEnv, &a.Worlds, &a.Mesh.Secret, &a.Mesh.Packed,
			&a.Origin, &a.Owner, &a.Secret, &a.Storage, &a.Encrypt, &a.Orders.Restored, &a.Orders.Saves, &a.Orders.Stop, &a.Orders.Cancel,
			&a.Orders.Yield, &a.Orders.Stall, &a.Orders.Pressed, &a.Orders.Failed, &a.Lost, &a.Peers, &a.OthersKeepFolders)
		a.Spec.BaseEnv = baseEnv
		common[a.Key] = a
		return a, err
	}, `
		SELECT a.job_id, a.number, CASE a.phase WHEN 'preparing' THEN 'prepare' WHEN 'running' THEN 'run' ELSE 'stop' END,
			j.spec, j.base_env, a.worlds, a.mesh_secret::text, CASE WHEN needs_mesh THEN a.mesh_nodes END,
			j.origin, j.owner, j.secret::text, j.storage, j.encrypted, a.restored, a.saves, a.stop_ordered, j.cancelled_by <> '',
			coalesce(a.interruption ->> 'kind', ''), CASE WHEN a.alerts ->> 'stalled' = 'true' THEN (a.alerts ->> 'stalls')::int ELSE 0 END,
			a.interruption ->> 'for' IS NOT NULL,
			CASE WHEN a.failure ->> 'kind' IS DISTINCT FROM a.interruption ->> 'kind' THEN a.failure END,
			(SELECT array_agg(node) FROM placements WHERE job_id = a.job_id AND attempt = a.number - 1 AND loss IS NOT NULL),
			CASE WHEN needs_peers AND a.phase = 'preparing' THEN (
				SELECT array_agg(DISTINCT address)
				FROM placements p JOIN nodes n ON n.name = p.node, json_array_elements_text(n.facts -> 'addresses') address
				WHERE p.job_id = a.job_id AND p.attempt = a.number) END,
			a.phase IN ('preparing', 'running') AND `+othersKeepFolders+`
		FROM unnest($1::text[], $2::int[], $3::boolean[], $4::boolean[]) AS wanted (job_id, number, needs_mesh, needs_peers)
		JOIN attempts a USING (job_id, number) JOIN jobs j ON j.id = a.job_id`, planAfresh,
		column(keys, func(k wire.Key) string { return k.Job }), column(keys, func(k wire.Key) int { return k.Attempt }),
		column(keys, func(k wire.Key) bool { return needed[k].mesh }), column(keys, func(k wire.Key) bool { return needed[k].peers }))
	return common, err
}
