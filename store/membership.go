package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// ErrRemoved means that a node's credential has been ended.
var ErrRemoved = errors.New("the node has been removed")

// JoinNode makes a secret the credential of a node, and may be repeated. It returns ErrConflict if
// the name is another's, and ErrRemoved if the secret is of no use any more.
func (s *Store) JoinNode(ctx context.Context, name, secret string) error {
	return transact(ctx, s.pool, func(c *change) error {
		_, err := c.insertToken(ctx, NewToken{Name: name, Role: NodeRole, Secret: secret})
		if err == nil {
			_, err = c.Exec(ctx, `UPDATE nodes SET removed = false, restriction = NULL, strikes = NULL WHERE name = $1 AND removed`, name)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
		switch joined, err := queryOne(ctx, c, pgx.RowTo[bool],
			`SELECT name = $1 AND role = 'node' AND revoked_at IS NULL FROM tokens WHERE hash = $2`, name, hashOf(secret)); {
		case errors.Is(err, ErrNotFound):
			return ErrConflict
		case err == nil && !joined:
			return ErrRemoved
		default:
			return err
		}
	})
}

// RemoveNode ends a node's credential and frees its name. If it has jobs that must be forced, and they lose it.
func (s *Store) RemoveNode(ctx context.Context, name string, force bool) error {
	return transact(ctx, s.pool, func(c *change) error {
		loss := job.NewFailure(job.FailureNodeLost, "the node was removed from the cluster")
		loss.Node = name
		jobs, err := queryAll(ctx, c, pgx.RowTo[string], `
			WITH lost AS (
				UPDATE placements SET loss = $2 WHERE node = $1 AND desired AND loss IS NULL AND NOT (ended AND logs_stored) RETURNING job_id)
			SELECT DISTINCT job_id FROM lost`, name, loss)
		if err != nil {
			return err
		}
		if len(jobs) > 0 && !force {
			return refusef("%s still has the job %s; drain it first, or force it, and the job goes on as if the node were lost", name, words.List(jobs))
		}
		c.emit(Event{Type: "node.removed", Node: name, Message: name + " has been removed"})
		c.wake(TopicRevocations)
		c.wake(TopicWorker)
		// One that has joined but never connected has only the first.
		_, err = queryOne(ctx, c, pgx.RowTo[string], `
			WITH credential AS (UPDATE tokens SET revoked_at = now() WHERE name = $1 AND role = 'node' AND revoked_at IS NULL RETURNING name),
				node AS (UPDATE nodes SET removed = true, lost = true, connection = NULL WHERE name = $1 AND NOT removed RETURNING name)
			SELECT name FROM credential UNION SELECT name FROM node`, name)
		return err
	})
}

// NeedsBundle reports whether a node has been told to run a job with that code.
func (s *Store) NeedsBundle(ctx context.Context, node, digest string) (bool, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[bool],
		`SELECT EXISTS (SELECT FROM placements JOIN jobs j ON j.id = job_id WHERE node = $1 AND desired AND j.bundle = $2)`, node, digest)
}
