package store

import (
	"context"
	"crypto/sha256"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/words"
)

// onOwnDisks is the SQL for a checkpoint that is stored on nodes' own disks.
const onOwnDisks = `state IN ('durable', 'damaged') AND nodes <> '{}'`

func (c *change) insertFolders(ctx context.Context, batch wire.Logs) error {
	for _, folder := range batch.Folders {
		path, nodes := words.Storable(folder.Path), storableNames(folder.Nodes)
		if len(nodes) == 0 {
			nodes = []string{""}
		}
		hash := sha256.Sum256([]byte(path))
		_, err := c.Exec(ctx, `
			INSERT INTO folders (job_id, path_hash, path, node) SELECT $1, $2, $3, node FROM unnest($4::text[]) node ORDER BY node
			ON CONFLICT DO NOTHING`, batch.Job, hash[:], path, nodes)
		if err != nil {
			return err
		}
	}
	return nil
}

// othersKeepFolders is the SQL for whether a node outside attempt a has any folder on a disk of its own.
const othersKeepFolders = `(
	EXISTS (SELECT FROM folders WHERE node <> '' AND node NOT IN (` + nodesOfAttempt + `))
	OR EXISTS (SELECT FROM checkpoints, unnest(nodes) keeper WHERE ` + onOwnDisks + ` AND keeper NOT IN (` + nodesOfAttempt + `)))`

const nodesOfAttempt = `SELECT node FROM placements WHERE job_id = a.job_id AND attempt = a.number`

// Keepers returns the nodes that have had a path on disks of their own, by name. A ticket opens
// all below its path, so there are none unless that is a registered folder, or lies in one.
func (s *Store) Keepers(ctx context.Context, path string) ([]wire.Keeper, error) {
	return queryAll(ctx, s.pool, func(row pgx.CollectableRow) (keeper wire.Keeper, err error) {
		var key []byte
		if err = row.Scan(&keeper.Node, &keeper.Newest, &keeper.Address, &key); keeper.Address != "" {
			keeper.Ticket = wire.Ticket(key, path)
		}
		return keeper, err
	}, `
		WITH kept AS (
			SELECT node, NULL AS id FROM folders WHERE node <> '' AND starts_with($1, rtrim(path, '/') || '/')
			UNION ALL
			SELECT unnest(nodes), CASE WHEN state = 'durable' AND deletion_job IS NULL AND starts_with(path || '/', $1) THEN id END
			FROM checkpoints
			WHERE `+onOwnDisks+` AND folder <> '' AND starts_with($1, rtrim(folder, '/') || '/'))
		SELECT kept.node, coalesce(max(id), ''), CASE WHEN `+nodeState+` = 'ready' THEN n.files_address ELSE '' END, n.files_key
		FROM kept LEFT JOIN nodes n ON n.name = kept.node GROUP BY kept.node, n.name ORDER BY kept.node`,
		strings.TrimRight(path, "/")+"/")
}

// OnlyCopies returns the jobs whose newest checkpoint is on this node's disk, and on no other's that is there to stay.
func (s *Store) OnlyCopies(ctx context.Context, name string) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT DISTINCT job_id FROM (
			SELECT DISTINCT ON (job_id, role) job_id, nodes FROM checkpoints
			WHERE state = 'durable' AND kind <> 'index' AND job_id IN (SELECT job_id FROM checkpoints WHERE $1 = ANY(nodes))
			ORDER BY job_id, role, at DESC) newest
		WHERE $1 = ANY(nodes) AND NOT EXISTS (
			SELECT FROM nodes n
			WHERE n.name = ANY(newest.nodes) AND n.name <> $1 AND NOT n.lost AND n.restriction ->> 'kind' IS DISTINCT FROM 'draining')
		ORDER BY job_id`, name)
}
