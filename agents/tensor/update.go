//go:build linux

package tensor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankyard/rankyard/internal/memory"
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

// takeDeposits returns a round's in the order of their ranks, so that their order of arrival cannot show.
func (s *shard) takeDeposits(round int64) (all []*deposit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rank := range slices.Sorted(maps.Keys(s.gradients)) {
		if d := s.gradients[rank]; d.round == round {
			all = append(all, d)
			delete(s.gradients, rank)
		}
	}
	return all
}

// total is the sum of a row's gradients.
type total struct {
	id, count int64
	sum       []float64
}

func addUp(deposits []*deposit, width int) (totals []total) {
	places := map[int64]int{}
	var room []float64
	for _, d := range deposits {
		rows := memory.As[float32](d.rows)
		for i, id := range d.ids {
			place, known := places[id]
			if !known {
				if len(room) < width {
					room = make([]float64, width*min(len(d.ids)-i, 256))
				}
				place, totals, room = len(totals), append(totals, total{id: id, sum: room[:width]}), room[width:]
				places[id] = place
			}
			totals[place].count++
			sum := totals[place].sum
			for j, g := range rows[i*width:][:len(sum)] {
				sum[j] += float64(g)
			}
		}
	}
	return totals
}

// apply takes the weight's table, and then those of the state.
func (u update) apply(tables []*table) error {
	totals := addUp(tables[0].shard.takeDeposits(u.Round), int(tables[0].unit/4))
	for _, t := range slices.SortedFunc(slices.Values(tables), func(a, b *table) int { return cmp.Compare(a.ID, b.ID) }) {
		t.shard.lockToWrite()
		defer t.shard.mu.Unlock()
		if t.shard.gone != nil {
			return t.shard.gone
		}
	}
	rule, rows := rules[u.Update.Rule], make([][]byte, len(tables))
	for place, row := range totals {
		for i, t := range tables {
			rows[i] = t.shard.row(row.id, t.unit)
			prefetch(t.shard.row(totals[min(place+prefetchAhead, len(totals)-1)].id, t.unit))
		}
		for i := 0; i < len(row.sum) && row.count > 1 && !u.Update.Sum; i++ {
			row.sum[i] /= float64(row.count)
		}
		rule.apply(u.Update, row.sum, memory.As[float32](rows[0]), rows[1:])
	}
	return nil
}
