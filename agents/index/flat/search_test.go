package flat

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// problem is a table's contents and queries for it.
type problem struct {
	metric          Metric
	dim             int
	half            bool
	ids             []int64
	values, queries []float32
}

// newProblem repeats some vectors, and takes a zero and a stored vector among the queries.
func newProblem(random *rand.Rand, metric Metric, half bool, dim, rows, queries int, value draw) problem {
	p := problem{metric, dim, half, shuffledIDs(random, rows), fill(random, rows*dim, value), fill(random, queries*dim, value)}
	Decode(p.values, encoded(p.values, half), half)
	if rows > 0 && queries > 0 {
		clear(p.row(random.IntN(rows)))
		for range rows / 8 {
			copy(p.row(random.IntN(rows)), p.row(rows-1-random.IntN(min(rows, 9))))
		}
		clear(p.query(random.IntN(queries)))
		copy(p.query(random.IntN(queries)), p.row(rows-1))
	}
	return p
}

func (p problem) row(i int) []float32   { return p.values[i*p.dim:][:p.dim] }
func (p problem) query(i int) []float32 { return p.queries[i*p.dim:][:p.dim] }

func (p problem) table(t *testing.T, set *kernels, first, end int) *Table {
	return set.newTable(p.metric, p.dim, p.half, p.ids[first:end], guarded(t, encoded(p.values[first*p.dim:end*p.dim], p.half)))
}

// exact is a score in float64, and the size that float32's errors are relative to.
func (p problem) exact(query, row []float32) (score, scale float64) {
	var dot, distance, qq, vv float64
	for i := range query {
		q, v := float64(query[i]), float64(row[i])
		dot, distance, qq, vv = dot+q*v, distance+(q-v)*(q-v), qq+q*q, vv+v*v
	}
	switch {
	case p.metric == L2:
		return distance, distance
	case p.metric == InnerProduct || qq*vv == 0:
		return dot, math.Sqrt(qq * vv)
	}
	return dot / math.Sqrt(qq*vv), 1
}

// ranked is a query's first k by a plain sort.
func ranked(metric Metric, hits []Hit, k int) []Hit {
	sign := float32(metric.order())
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(sign*b.Score, sign*a.Score), cmp.Compare(a.ID, b.ID))
	})
	return hits[:min(k, len(hits))]
}

func requireSameHits(t *testing.T, want, got []Hit) {
	t.Helper()
	require.Equal(t, len(want), len(got))
	for i := range want {
		if want[i].ID != got[i].ID || cmp.Compare(want[i].Score, got[i].Score) != 0 {
			t.Fatalf("hit %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func eachKind(t *testing.T, test func(t *testing.T, random *rand.Rand, metric Metric, half bool)) {
	for i, metric := range metrics {
		for _, half := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/float%d", metric, 8*elementBytes(half)), func(t *testing.T) {
				t.Parallel()
				test(t, rand.New(rand.NewPCG(uint64(i), uint64(elementBytes(half)))), metric, half)
			})
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func farFromOrigin(random *rand.Rand) float32 { return 1000 + normal(random) }

// Asking for every row shows every score, at every place in a group and next to the guard page.
func TestScoresMatchFloat64(t *testing.T) {
	eachKind(t, func(t *testing.T, random *rand.Rand, metric Metric, half bool) {
		for _, dim := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 128, 263} {
			for _, rows := range []int{1, 5, 6, 7, 12, 13, 8 + random.IntN(20)} {
				p := newProblem(random, metric, half, dim, rows, 3, pick[draw](random, normal, smallInteger, farFromOrigin))
				hits := p.table(t, portable, 0, rows).Search(p.queries, 1<<18, 1)
				require.Len(t, hits, 3*rows)
				requireSameHits(t, hits, p.table(t, best, 0, rows).Search(p.queries, rows, 1))
				for q := range 3 {
					var all []Hit
					for row, id := range p.ids {
						hit := hits[q*rows+slices.IndexFunc(hits[q*rows:][:rows], func(h Hit) bool { return h.ID == id })]
						want, scale := p.exact(p.query(q), p.row(row))
						if !(math.Abs(want-float64(hit.Score)) <= scale*2e-6) {
							t.Fatalf("dim %d, row %d of %d scores %v, want %v", dim, row, rows, hit.Score, want)
						}
						all = append(all, hit)
					}
					requireSameHits(t, ranked(metric, all, rows), hits[q*rows:][:rows])
				}
			}
		}
	})
}

// With small integers float32 is exact, so ties are many and the answer is known to the bit.
func TestTiesMatchFloat64(t *testing.T) {
	eachKind(t, func(t *testing.T, random *rand.Rand, metric Metric, half bool) {
		for _, shape := range [][3]int{{1, 300, 3}, {3, 4500, 2}, {70, 400, 17}} {
			dim, rows, queries, k := shape[0], shape[1], shape[2], 1+random.IntN(12)
			p := newProblem(random, metric, half, dim, rows, queries, smallInteger)
			var want []Hit
			for q := range queries {
				var all []Hit
				for row, id := range p.ids {
					score, _ := p.exact(p.query(q), p.row(row))
					if metric == Cosine && score != 0 {
						dot, _ := problem{metric: InnerProduct}.exact(p.query(q), p.row(row))
						score = float64(float32(dot) / length(p.row(row)) / length(p.query(q)))
					}
					all = append(all, Hit{id, float32(score)})
				}
				want = append(want, ranked(metric, all, k)...)
			}
			for _, set := range kernelSets() {
				requireSameHits(t, want, p.table(t, set, 0, rows).Search(p.queries, k, 2))
			}
		}
	})
}

func length(v []float32) float32 { return float32(math.Sqrt(squaredLength(v))) }

// scanOnly is the best kernels without sift, whose scores the tests above have checked.
func scanOnly() *kernels {
	set := *best
	set.sift = nil
	return &set
}

func TestSiftLosesNothing(t *testing.T) {
	if best.sift == nil {
		t.Skip("these kernels do not sift")
	}
	eachKind(t, func(t *testing.T, random *rand.Rand, metric Metric, half bool) {
		// Scores within a few roundings of each other are where sift and scan disagree.
		nearTies := func(r *rand.Rand) float32 { return 0.7 + float32(r.IntN(4))*0x1p-24 }
		crowded := func(r *rand.Rand) float32 { return 30 + normal(r) }
		scaled := func(by float32) draw { return func(r *rand.Rand) float32 { return by * normal(r) } }
		values := []draw{normal, smallInteger, farFromOrigin, nearTies, crowded, scaled(1e-7)}
		if !half {
			values = append(values, scaled(1e-22), scaled(1e-33), scaled(1e-44), scaled(1e10))
		}
		for _, value := range values {
			dim := pick(random, 30, 61, 64, 67, 128, 500)
			rows, k := 25_000/dim+random.IntN(12), pick(random, 1, 2, 5)
			p := newProblem(random, metric, half, dim, rows, 12+random.IntN(24), value)
			for i := range p.query(1) {
				p.query(1)[i] *= 1e20
			}
			table := p.table(t, best, 0, rows)
			require.True(t, table.siftable)
			requireSameHits(t, p.table(t, scanOnly(), 0, rows).Search(p.queries, k, 1), table.Search(p.queries, k, 1))
		}
	})
}

// Vectors whose elements are all alike round all one way, which is the worst case for quantizing.
func TestSiftAllowsForTheWorstRounding(t *testing.T) {
	random := rand.New(rand.NewPCG(0, 0))
	for _, metric := range metrics {
		// The quantized elements of these widths fall just short of a half.
		for _, dim := range []int{98, 140} {
			p := problem{metric: metric, dim: dim, ids: shuffledIDs(random, 1000)}
			p.values = slices.Repeat([]float32{0.3}, len(p.ids)*dim)
			p.queries = p.values[:panelQueries*dim]
			for _, hit := range p.table(t, best, 0, len(p.ids)).Search(p.queries, 1, 1) {
				require.Equal(t, slices.Min(p.ids), hit.ID)
			}
		}
	}
}

func TestThreadsAndSplitsChangeNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, random *rand.Rand, metric Metric, half bool) {
		const dim, rows, queries = 99, 900, 33
		p := newProblem(random, metric, half, dim, rows, queries, normal)
		whole, cut := p.table(t, best, 0, rows), 4+random.IntN(rows-4)
		parts := []*Table{p.table(t, best, cut, rows), p.table(t, best, 0, 0), p.table(t, portable, 0, 4), p.table(t, best, 4, cut)}
		for _, k := range []int{3, 40} {
			want := whole.Search(p.queries, k, 1)
			requireSameHits(t, want[:k], whole.Search(p.query(0), k, 0))

			found := make([][]Hit, len(parts)+1)
			var searches sync.WaitGroup
			for i, table := range append(parts, whole) {
				searches.Go(func() { found[i] = table.Search(p.queries, k, 5) })
			}
			again := whole.Search(p.queries, k, 2)
			searches.Wait()
			requireSameHits(t, want, again)
			requireSameHits(t, want, found[len(parts)])
			requireSameHits(t, want, Merge(metric, queries, k, found[:len(parts)]))
		}
	})
}

func TestOverflowLosesNoHits(t *testing.T) {
	random := rand.New(rand.NewPCG(0, 0))
	for _, metric := range metrics {
		const dim, rows, queries = 3, 40, 16
		p := newProblem(random, metric, false, dim, rows, queries, func(r *rand.Rand) float32 { return pick[float32](r, -3e38, 3e38, 1, 0) })
		all := p.table(t, portable, 0, rows).Search(p.queries, rows, 1)
		for _, k := range []int{1, 7, rows - 1, rows} {
			var want []Hit
			for hits := range slices.Chunk(all, rows) {
				want = append(want, ranked(metric, hits, k)...)
			}
			for _, set := range kernelSets() {
				requireSameHits(t, want, p.table(t, set, 0, rows).Search(p.queries, k, 1))
			}
		}
	}
}

func TestCosineIgnoresScale(t *testing.T) {
	table := New(Cosine, 2, false, []int64{1, 2}, encoded([]float32{3e-30, 4e-30, 0, 1e30}, false))
	for _, scale := range []float32{1e-44, 1, 3e38} {
		hits := table.Search([]float32{0, scale}, 2, 1)
		require.InDeltaSlice(t, []float32{1, 0.8}, []float32{hits[0].Score, hits[1].Score}, 1e-6)
	}
}

func TestExtremeShapes(t *testing.T) {
	random := rand.New(rand.NewPCG(0, 0))
	for _, shape := range [][3]int{{1, 3, batchQueries + 5}, {widestSIMD + 1, 2, 1}, {4, 0, 2}, {4, 2, 0}} {
		dim, rows, queries := shape[0], shape[1], shape[2]
		p := newProblem(random, L2, false, dim, rows, queries, smallInteger)
		table := New(L2, dim, false, p.ids, encoded(p.values, false))
		var want []Hit
		for q := range queries {
			var all []Hit
			for row, id := range p.ids {
				score, _ := p.exact(p.query(q), p.row(row))
				all = append(all, Hit{id, float32(score)})
			}
			want = append(want, ranked(L2, all, rows)...)
		}
		hits := table.Search(p.queries, 1<<18, 4)
		requireSameHits(t, want, hits)
		requireSameHits(t, want, Merge(L2, queries, 1<<18, [][]Hit{nil, hits}))
	}
}
