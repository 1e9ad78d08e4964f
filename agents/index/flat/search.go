package flat

import (
	"sync"
	"sync/atomic"
)

const (
	// A batch is as many queries as share one pass over the rows. These bound a worker's memory.
	batchQueries = 1024
	batchHits    = 1 << 19
	// threadWork is the least number of multiplications that is worth waking a thread for.
	threadWork = 1 << 19
)

// Search returns min(k, rows) hits for each query, best first, one query after another. Ties go to
// the lower id. Queries are finite.
func (t *Table) Search(queries []float32, k, threads int) []Hit {
	n := len(queries) / t.dim
	if k = min(k, len(t.ids)); k <= 0 || n == 0 {
		return nil
	}
	hits, each := make([]Hit, n*k), max(1, min(batchQueries, batchHits/k))
	for first := 0; first < n; first += each {
		end := min(first+each, n)
		t.search(hits[first*k:end*k], t.newBatch(queries[first*t.dim:end*t.dim]), k, threads)
	}
	return hits
}

func (t *Table) search(into []Hit, b *batch, k, threads int) {
	threads = max(1, min(threads, len(b.queries)*len(t.ids)*t.dim/threadWork, t.bodyRows/t.blockRows(b)))
	workers, rows := make([]*worker, threads), &claims{rows: t.bodyRows, unit: t.blockRows(b), threads: threads}
	work := func(i int) {
		w := newWorker(t, b, k)
		if i == 0 {
			w.searchTail()
		}
		for first, end := rows.next(); first < end; first, end = rows.next() {
			w.searchBody(first, end)
		}
		for q := range w.tops {
			w.tops[q].sort()
		}
		workers[i] = w
	}
	var others sync.WaitGroup
	for i := 1; i < threads; i++ {
		others.Go(func() { work(i) })
	}
	work(0)
	others.Wait()

	lists := make([][]Hit, threads)
	for q := range b.queries {
		for i, w := range workers {
			lists[i] = w.tops[q].hits
		}
		t.metric.order().merge(into[q*k:][:k], lists)
	}
}

// claims hands out runs of rows: long ones first, which stream well, and short ones last, so that
// the threads end together even if one started late or shares its core.
type claims struct {
	rows, unit, threads int
	taken               atomic.Int64
}

func (c *claims) next() (first, end int) {
	for {
		first = int(c.taken.Load())
		end = min(first+roundUp((c.rows-first)/(4*c.threads)+1, c.unit), c.rows)
		if c.taken.CompareAndSwap(int64(first), int64(end)) {
			return first, end
		}
	}
}
