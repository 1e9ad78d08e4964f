package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/node"
)

// SaveLoads keeps the loads that have come over connections, from those that are still their nodes' current ones.
// It emits no event and wakes nobody: no decision depends on a load.
func (s *Store) SaveLoads(ctx context.Context, byConnection map[string]node.Load) error {
	var connections []string
	var loads []node.Load
	for connection, load := range byConnection {
		connections, loads = append(connections, connection), append(loads, load)
	}
	_, err := s.pool.Exec(ctx, `
		INSERT INTO node_loads (node, load)
		SELECT name, load FROM unnest($1::text[], $2::json[]) AS sent (connection, load) JOIN nodes USING (connection) ORDER BY name
		ON CONFLICT (node) DO UPDATE SET load = excluded.load, received_at = now()`, planAfresh, connections, loads)
	return err
}

// addLoads gives the nodes that are ready their loads, if those are recent.
func (s *Store) addLoads(ctx context.Context, nodes []node.Node) error {
	var names []string
	ready := map[string]*node.Node{}
	for i, n := range nodes {
		if n.State == node.Ready {
			names, ready[n.Name] = append(names, n.Name), &nodes[i]
		}
	}
	_, err := queryAll(ctx, s.pool, func(row pgx.CollectableRow) (name string, err error) {
		var load *node.Load
		if err = row.Scan(&name, decodedLoads.into(&load)); err == nil {
			ready[name].Load = load
		}
		return name, err
	}, `SELECT node, load FROM node_loads WHERE node = ANY($1) AND received_at > now() - interval '30 seconds'`, planAfresh, names)
	return err
}
