package flat

import (
	"math"
	"math/bits"
	"unsafe"
)

// Every query of a batch goes through a block of rows while it is in the cache. Scan is bound by
// its loads and needs the first level; sift does not, and a longer block spares reloading the panels.
var (
	scanBlockBytes = 12 << 10
	siftBlockBytes = 48 << 10
)

// siftAfter is how many rows for each hit a worker scans before it sifts: until then too many groups pass.
const siftAfter = 16

func (t *Table) blockRows(b *batch) int {
	if b.sifted > 0 {
		return roundUp(siftBlockBytes/(4*t.dim)+1, groupRows)
	}
	return roundUp(scanBlockBytes/t.rowBytes+1, groupRows)
}

// worker is one thread's part of a search.
type worker struct {
	*Table
	*batch
	tops     []top
	unsifted int // The rows still to scan before sifting.
	// panelLimits has each panel's floors and then its slopes.
	panelLimits     []float32
	scanned, sieved []uint32
	scores, wide    []float32
}

func newWorker(t *Table, b *batch, k int) *worker {
	groups := t.blockRows(b)/groupRows + 2 // The tail has up to two.
	w := &worker{
		Table: t, batch: b, tops: make([]top, len(b.queries)), unsifted: siftAfter * k,
		panelLimits: make([]float32, 2*roundUp(b.sifted, panelQueries)),
		scanned:     make([]uint32, groups), sieved: make([]uint32, groups), scores: make([]float32, groups*lanes),
	}
	hits := make([]Hit, len(w.tops)*k)
	for q := range w.tops {
		w.tops[q] = top{t.metric.order(), hits[q*k : q*k : (q+1)*k]}
	}
	// The empty places in the last panel pass nothing.
	for q := b.sifted; q%panelQueries != 0; q++ {
		w.setLimits(q, float32(math.Inf(1)), 0)
	}
	if t.half && b.sifted > 0 {
		w.wide = make([]float32, t.blockRows(b)*t.dim)
	}
	return w
}

func (w *worker) setLimits(q int, floor, slope float32) {
	at := 2*q - q%panelQueries
	w.panelLimits[at], w.panelLimits[at+panelQueries] = floor, slope
}

func (w *worker) searchTail() {
	if groups := roundUp(len(w.ids)-w.bodyRows, groupRows) / groupRows; groups > 0 {
		for q := range w.queries {
			w.scanRows(q, w.tail, w.bodyRows, groups, address(w.tail), 0)
		}
	}
}

func (w *worker) searchBody(first, end int) {
	for step := w.blockRows(w.batch); first < end; first += step {
		w.searchBlock(first, min(step, end-first))
	}
}

func (w *worker) searchBlock(first, rows int) {
	sifted := w.sifted
	if w.unsifted > 0 {
		sifted, w.unsifted = 0, w.unsifted-rows
	}
	stored, groups := w.vectors[first*w.rowBytes:], rows/groupRows

	// Each pass over this block fetches its share of the next, so memory is busy all along.
	passes := roundUp(sifted, panelQueries)/panelQueries + len(w.queries) - sifted
	ahead, share := address(stored)+uintptr(rows*w.rowBytes), uintptr(rows*w.rowBytes/passes)
	vectorShare := groupRows * lanes * elementBytes(w.half) / passes

	if sifted > 0 {
		values := w.floats(w.wide, first, rows)
		for q := 0; q < sifted; q, ahead = q+panelQueries, ahead+share {
			n := w.kernels.sift(w.sieved, w.panels[q*w.dim:], w.panelLimits[2*q:], values, w.norms[first:],
				w.dim, groups, ahead, uintptr(vectorShare+3)/4)
			for _, passed := range w.sieved[:n] {
				group, mask := unpack(passed)
				for row := first + group*groupRows; mask != 0; mask &= mask - 1 {
					w.scanRows(q+bits.TrailingZeros16(mask), w.vectors[row*w.rowBytes:], row, 1, ahead, 0)
				}
			}
		}
	}
	for q := sifted; q < len(w.queries); q, ahead = q+1, ahead+share {
		w.scanRows(q, stored, first, groups, ahead, uintptr(vectorShare+2)/3)
	}
}

// scanRows offers a query the groups at the start of stored, which begin with row first.
func (w *worker) scanRows(q int, stored []byte, first, groups int, ahead, pace uintptr) {
	query, found := w.queries[q], &w.tops[q]
	n := w.scan(w.scanned, w.scores, query.values, stored, w.norms[first:],
		w.dim, groups, float32(query.length), found.bound(), ahead, pace)
	changed := false
	for i, passed := range w.scanned[:n] {
		group, mask := unpack(passed)
		for ; mask != 0; mask &= mask - 1 {
			lane := bits.TrailingZeros16(mask)
			if row := first + group*groupRows + lane; row < len(w.ids) && found.offer(Hit{w.ids[row], w.scores[i*lanes+lane]}) {
				changed = true
			}
		}
	}
	if changed && q < w.sifted {
		floor, slope := w.limits(query, found.bound())
		w.setLimits(q, floor, slope)
	}
}

// address is only for prefetching, which never faults.
func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
