//go:build linux

package tensor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// step has every rank deposit its gradients with their owners. Only when all have succeeded are any applied.
func (c *call) step(step protocol.SparseStep) error {
	s := c.service
	weights, names, problem := make([]*table, len(step.Embeddings)), []string{}, checkRule(step.Update)
	for i := 0; i < len(weights) && problem == nil; i++ {
		var tables []*table
		if tables, problem = s.tablesOf(step.Update, step.Embeddings[i]); problem == nil {
			weights[i], names = tables[0], append(names, tables[0].Name)
		}
	}
	if err := c.begin(fmt.Sprintf("a step of %.200q with %+v", names, step.Update), problem); err != nil {
		return err
	}
	round := []int64{rand.Int64()} // tells this step's deposits from those of one that failed
	if err := c.Sum(round); err != nil {
		return err
	}
	for i := 0; i < len(weights) && problem == nil; i++ {
		given := step.Embeddings[i]
		m := weights[i].motion(depositGradients, selection{count: given.Count})
		m.Round, m.Rank = round[0], int64(c.Index())
		problem = s.transfer(transfer{motion: m, table: weights[i], window: c, listed: true, idsAt: given.IDsAt, valuesAt: given.ValuesAt})
	}
	if err := c.agree(problem); err != nil {
		return err
	}
	nodes := c.nodesToUpdate()
	failures := make([]error, len(nodes))
	var updating sync.WaitGroup
	for i, node := range nodes {
		updating.Go(func() { _, failures[i] = ask[any](s, node, order{Update: &update{step, round[0]}}) })
	}
	updating.Wait()
	return c.agree(errors.Join(failures...))
}

// nodesToUpdate gives each node to its first rank of the role, or if it has none, to the role's first.
func (c *call) nodesToUpdate() (nodes []int) {
	r := c.service.roster
	if c.isFirstOnNode() {
		nodes = append(nodes, r.Self)
	}
	if c.self.Rank == 0 {
		own := nodesOf(r, c.self.Role)
		for node := range r.Nodes {
			if !slices.Contains(own, node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// tablesOf returns an embedding's weight, and then the optimizer's state.
func (s *Service) tablesOf(u protocol.SparseUpdate, e protocol.Gradients) (tables []*table, err error) {
	r, ids := rules[u.Rule], append([]int64{e.Weight}, e.State...)
	if len(e.State) != r.moments+r.counters || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
		return nil, fmt.Errorf("%s needs %d tensors of its own for its state", u.Rule, r.moments+r.counters)
	}
	for i, id := range ids {
		t, err := s.table(id)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
		kind, unit := "float32", tables[0].unit
		if i > r.moments {
			kind, unit = "int64", 8
		}
		if t.Type != kind || t.unit != unit || !t.placedLike(tables[0].layout) {
			return nil, fmt.Errorf("%s cannot use the tensor %s, which is %s", u.Rule, t.Name, t.Array)
		}
	}
	return tables, nil
}
