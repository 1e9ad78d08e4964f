//go:build linux

package tensor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// deposit is one rank's gradients for a shard, in the order in which it gave them.
type deposit struct {
	round int64
	ids   []int64
	rows  []byte
}

// deposit wants mu held.
func (s *shard) deposit(m motion, given values) {
	d := s.gradients[int(m.Rank)]
	if d == nil || d.round != m.Round {
		d = &deposit{round: m.Round}
		s.gradients[int(m.Rank)] = d
	}
	d.ids, d.rows = append(d.ids, m.ids...), slices.Grow(d.rows, int(m.bytes()))
	for i := range m.ids {
		d.rows = append(d.rows, given.row(i, m.Unit)...)
	}
}

// update orders a node to apply a round's deposits.
type update struct {
	protocol.SparseStep
	Round int64
}

func (s *Service) update(u update) error {
	for _, embedding := range u.Embeddings {
		tables, err := s.tablesOf(u.Update, embedding)
		if err == nil {
			err = u.apply(tables)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// occurrence is one gradient of a row.
type occurrence struct {
	id       int64
	order    int
	gradient []float32
}

// takeGradients returns a round's by id, then rank, then place, so that their order of arrival cannot show. It wants mu held.
func (s *shard) takeGradients(round, rowBytes int64) (all []occurrence) {
	for _, rank := range slices.Sorted(maps.Keys(s.gradients)) {
		if d := s.gradients[rank]; d.round == round {
			for i, id := range d.ids {
				all = append(all, occurrence{id, len(all), viewAs[float32](values{data: d.rows}.row(i, rowBytes))})
			}
			delete(s.gradients, rank)
		}
	}
	slices.SortFunc(all, func(a, b occurrence) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.order, b.order)) })
	return all
}

// apply takes the weight's table, and then those of the state.
func (u update) apply(tables []*table) error {
	for _, t := range slices.SortedFunc(slices.Values(tables), func(a, b *table) int { return cmp.Compare(a.ID, b.ID) }) {
		t.shard.mu.Lock()
		defer t.shard.mu.Unlock()
		if t.shard.gone != nil {
			return t.shard.gone
		}
	}
	weight, rule := tables[0], rules[u.Update.Rule]
	gradient, rows := make([]float64, weight.unit/4), make([][]byte, len(tables))
	for rest := weight.shard.takeGradients(u.Round, weight.unit); len(rest) > 0; {
		id, count := rest[0].id, 0
		for i, t := range tables {
			rows[i] = t.shard.row(id, t.unit)
			prefetch(t.shard.row(rest[min(prefetchAhead, len(rest)-1)].id, t.unit))
		}
		for clear(gradient); len(rest) > 0 && rest[0].id == id; rest, count = rest[1:], count+1 {
			for i, g := range rest[0].gradient {
				gradient[i] += float64(g)
			}
		}
		for i := 0; i < len(gradient) && count > 1 && !u.Update.Sum; i++ {
			gradient[i] /= float64(count)
		}
		rule.apply(u.Update, gradient, viewAs[float32](rows[0]), rows[1:])
	}
	return nil
}
