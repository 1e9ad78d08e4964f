package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/node"
)

// Restrict replaces a node's restriction; nil lifts it, and forgets the node's strikes.
func (s *Store) Restrict(ctx context.Context, name string, restriction *node.Restriction) error {
	return transact(ctx, s.pool, func(c *change) error {
		_, err := queryOne(ctx, c, pgx.RowTo[string], `
			UPDATE nodes SET restriction = $2::json, strikes = CASE WHEN $2::json IS NOT NULL THEN strikes END
			WHERE name = $1 RETURNING name`, name, restriction)
		c.announceRestriction(name, restriction)
		return err
	})
}

// Judge stores a node's strikes, and any quarantine that they have led to, unless an operator has been quicker.
func (l *Leader) Judge(ctx context.Context, n node.Node) error {
	return transact(ctx, l.conn, func(c *change) error {
		result, err := c.Exec(ctx, `UPDATE nodes SET strikes = $2, restriction = $3 WHERE name = $1 AND restriction IS NULL`,
			n.Name, n.Strikes, n.Restriction)
		if result.RowsAffected() > 0 && n.Restriction != nil {
			c.announceRestriction(n.Name, n.Restriction)
		}
		return err
	})
}

func (c *change) announceRestriction(name string, r *node.Restriction) {
	c.wake(TopicWorker)
	if r == nil {
		c.emit(Event{Type: "node.uncordoned", Node: name, Message: name + " takes jobs again"})
		return
	}
	c.emit(Event{Type: "node." + string(r.Kind), Node: name, Message: strings.TrimSuffix(name+" is "+string(r.Kind)+": "+r.Reason, ": ")})
}
