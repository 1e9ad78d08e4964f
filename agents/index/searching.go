//go:build linux

package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/agents/index/flat"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const maxK = 1 << 18

// onOneVersion starts work again if its version is retired meanwhile.
func (st *stock) onOneVersion(work func(v protocol.IndexVersion) error) error {
	var tried *protocol.IndexVersion
	for {
		v := st.current()
		if v == nil {
			return fmt.Errorf("%w: the index %s has no version until its trainers' first refresh()", ErrNotFound, st.name)
		}
		if err := work(*v); !isGone(err) || v == tried {
			return err
		}
		tried = v
	}
}

// search returns as many hits for each query, at most k.
func (st *stock) search(v protocol.IndexVersion, queries []float32, k int64) ([]flat.Hit, error) {
	parts, err := errand.AskAll[[]byte](st.service.office, order{Index: st.name, Serial: v.Serial, Search: &k}, memory.As[byte](queries))
	if err != nil {
		return nil, err
	}
	hits := make([][]flat.Hit, len(parts))
	for node, packed := range parts {
		hits[node] = unpackHits(packed)
	}
	return flat.Merge(flat.Metric(v.Metric), len(queries)/int(v.Dim), int(k), hits), nil
}

func checkQueries(queries []float32, first, dim, k int64) error {
	if k < 1 || k > maxK {
		return fmt.Errorf("k is from 1 to %d, not %d", maxK, k)
	}
	if bad := slices.IndexFunc(queries, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }); bad >= 0 {
		return fmt.Errorf("query %d has %v", first+int64(bad)/dim, queries[bad])
	}
	return nil
}

func (c *call) search(given protocol.Search) error {
	return c.stock.onOneVersion(func(v protocol.IndexVersion) error {
		if err := checkQueries(nil, 0, v.Dim, given.K); err != nil {
			return err
		}
		none := flat.Hit{ID: -1, Score: float32(math.Inf(-1))}
		if flat.Metric(v.Metric) == flat.L2 {
			none.Score = -none.Score
		}
		for from, to := range pieces(given.Queries, max(4*v.Dim, hitBytes*given.K)) {
			queries := make([]float32, (to-from)*v.Dim)
			_, err := c.ReadAt(memory.As[byte](queries), 4*v.Dim*from)
			if err = cmp.Or(err, checkQueries(queries, from, v.Dim, given.K)); err != nil {
				return err
			}
			hits, err := c.stock.search(v, queries, given.K)
			if err != nil {
				return err
			}
			scores, ids, found := make([]float32, (to-from)*given.K), make([]int64, (to-from)*given.K), int64(len(hits))/(to-from)
			for i := range int64(len(ids)) {
				hit := none
				if i%given.K < found {
					hit = hits[i/given.K*found+i%given.K]
				}
				scores[i], ids[i] = hit.Score, hit.ID
			}
			if err := c.write(memory.As[byte](scores), given.ScoresAt+4*given.K*from, memory.As[byte](ids), given.IDsAt+8*given.K*from); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *call) write(first []byte, firstAt int64, second []byte, secondAt int64) error {
	_, err := c.WriteAt(first, firstAt)
	if err == nil {
		_, err = c.WriteAt(second, secondAt)
	}
	return err
}

// fetch asks all nodes, since a version that was loaded is not placed by its ids.
func (c *call) fetch(given protocol.Vectors) error {
	return c.stock.onOneVersion(func(v protocol.IndexVersion) error {
		row := 4 * v.Dim
		for from, to := range pieces(given.Count, 8+row) {
			ids := make([]int64, to-from)
			if _, err := c.ReadAt(memory.As[byte](ids), given.IDsAt+8*from); err != nil {
				return err
			}
			parts, err := errand.AskAll[[]byte](c.service.office, order{Index: c.spec.Name, Serial: v.Serial, Fetch: &nothing{}}, memory.As[byte](ids))
			if err != nil {
				return err
			}
			all, found := make([]byte, (to-from)*row), make([]bool, len(ids))
			for _, packed := range parts {
				places, vectors := unpackRows(packed, v.Dim)
				for i, place := range places {
					copy(all[place*row:][:row], vectors[int64(i)*row:])
					found[place] = true
				}
			}
			if missing := slices.Index(found, false); missing >= 0 {
				return fmt.Errorf("version %d of the index %s has no id %d", v.Number, c.spec.Name, ids[missing])
			}
			if _, err := c.WriteAt(all, given.VectorsAt+from*row); err != nil {
				return err
			}
		}
		return nil
	})
}

// dump reports whether the version stayed in memory to the end.
func (c *call) dump(given protocol.Vectors) (bool, error) {
	own := c.stock.shard(given.Serial)
	if own == nil {
		return false, nil
	}
	var done int64
	for node := range c.service.roster.Nodes {
		for from, to := range pieces(given.Count, 8+4*own.Dim) {
			packed, err := ask[[]byte](c.service, node, order{Index: c.spec.Name, Serial: given.Serial, Dump: &[2]int64{from, to}})
			if isGone(err) {
				return false, nil
			}
			ids, vectors := unpackRows(packed, own.Dim)
			if err == nil && done+int64(len(ids)) > given.Count {
				err = errors.New("the version has more vectors than there is room for")
			}
			if err == nil {
				err = c.write(memory.As[byte](ids), given.IDsAt+8*done, vectors, given.VectorsAt+4*own.Dim*done)
			}
			if err != nil {
				return false, err
			}
			if done += int64(len(ids)); int64(len(ids)) < to-from {
				break
			}
		}
	}
	return true, nil
}

// find prefers the job's own index of a name to one that it has opened.
func (s *Service) find(name string) *stock {
	s.mu.Lock()
	defer s.mu.Unlock()
	if own := s.stocks[name]; own != nil {
		return own
	}
	for _, key := range slices.Sorted(maps.Keys(s.stocks)) {
		if v := s.stocks[key].current(); v != nil && v.Index == name {
			return s.stocks[key]
		}
	}
	return nil
}

// Query searches an index by its name, for someone who is no rank.
func (s *Service) Query(ctx context.Context, query job.IndexQuery) (result job.IndexHits, err error) {
	st := s.find(query.Index)
	if st == nil {
		return result, fmt.Errorf("%w: the job has no index %s", ErrNotFound, query.Index)
	}
	k := int64(query.K)
	err = st.onOneVersion(func(v protocol.IndexVersion) error {
		if wrong := slices.IndexFunc(query.Queries, func(q []float32) bool { return int64(len(q)) != v.Dim }); wrong >= 0 {
			return fmt.Errorf("query %d has %d numbers, and the index's vectors %d", wrong, len(query.Queries[wrong]), v.Dim)
		}
		all := slices.Concat(query.Queries...)
		if err := checkQueries(all, 0, v.Dim, k); err != nil {
			return err
		} else if k*int64(len(query.Queries)) > job.MaxIndexHits {
			return fmt.Errorf("%d queries with k=%d are more than the %d hits that one request may have", len(query.Queries), k, job.MaxIndexHits)
		}
		result = job.IndexHits{Attempt: v.Attempt, Number: v.Number, BuiltAtStep: v.BuiltAtStep, IDs: [][]int64{}, Scores: [][]job.Number{}}
		for from, to := range pieces(int64(len(query.Queries)), max(4*v.Dim, hitBytes*k)) {
			hits, err := st.search(v, all[from*v.Dim:to*v.Dim], k)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			for found := int64(len(hits)) / (to - from); from < to; from, hits = from+1, hits[found:] {
				ids, scores := make([]int64, found), make([]job.Number, found)
				for i, hit := range hits[:found] {
					ids[i], scores[i] = hit.ID, job.Number(hit.Score)
				}
				result.IDs, result.Scores = append(result.IDs, ids), append(result.Scores, scores)
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		err = s.office.Explain(err)
	}
	return result, err
}
