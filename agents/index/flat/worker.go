package flat

import (
	"math"
	"math/bits"
	"unsafe"
)

// Every query of a batch goes through a block of rows while it is in the cache. Scan is bound by
// its loads and needs the first level; sift does not, and a longer block spares reloading the panels.
const (
	scanBlockBytes = 12 << 10
	siftBlockBytes = 48 << 10
)

const (
	// siftAfter is how many rows for each hit a worker scans before it sifts: until then most groups pass.
	siftAfter = 8
	// siftPause is how many blocks a worker scans after one in which most groups passed.
	siftPause = 8
)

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
	tops        []top
	unsifted    int // The rows still to scan before sifting.
	panelLimits []panelLimits

	// Scratch for the kernels.
	scanPassed, siftPassed []uint32
	scores                 []float32
	quantized              []int16
}

func newWorker(t *Table, b *batch, k int) *worker {
	groups := max(t.blockRows(b)/groupRows, t.tailGroups())
	w := &worker{
		Table: t, batch: b, tops: make([]top, len(b.queries)), unsifted: siftAfter * k,
		panelLimits: make([]panelLimits, roundUp(b.sifted, panelQueries)/panelQueries),
		scanPassed:  make([]uint32, groups), scores: make([]float32, groups*lanes),
	}
	hits := make([]Hit, len(w.tops)*k)
	for q := range w.tops {
		w.tops[q] = top{t.metric.order(), hits[q*k : q*k : (q+1)*k]}
	}
	if b.sifted > 0 {
		w.siftPassed, w.quantized = make([]uint32, groups), make([]int16, t.blockRows(b)*2*t.pairs()+2*lanes)
	}
	// The empty places in the last panel pass nothing.
	for q := b.sifted; q%panelQueries != 0; q++ {
		w.panelLimits[q/panelQueries].set(q%panelQueries, limits{floor: math.Inf(1)})
	}
	return w
}

func (t *Table) tailGroups() int { return roundUp(len(t.ids)-t.bodyRows, groupRows) / groupRows }

func (w *worker) searchTail() {
	if groups := w.tailGroups(); groups > 0 {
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
	if sifted > 0 {
		passes++ // To quantize.
	}
	ahead, share := address(stored)+uintptr(rows*w.rowBytes), uintptr(rows*w.rowBytes/passes)
	pace := uintptr(2*lanes*elementBytes(w.half)+passes-1) / uintptr(passes)

	if sifted > 0 {
		w.quantize(w.quantized, stored, w.norms[first:first+rows], w.dim, quantizedLength, shortestSift, ahead, pace)
		ahead += share
		rescans := 0
		for q := 0; q < sifted; q, ahead = q+panelQueries, ahead+share {
			rescans += w.siftRows(q, first, groups, ahead, pace)
		}
		if rescans > groups*sifted/2 {
			w.unsifted = siftPause * rows
		}
	}
	for q := sifted; q < len(w.queries); q, ahead = q+1, ahead+share {
		w.scanRows(q, stored, first, groups, ahead, pace)
	}
}

// siftRows takes the panel that begins with query q through the quantized block, scans what passes,
// and returns how many groups that was.
func (w *worker) siftRows(q, first, groups int, ahead, pace uintptr) (rescans int) {
	n := w.kernels.sift(w.siftPassed, w.panels[q*2*w.pairs():], w.quantized, w.panelLimits[q/panelQueries][:],
		w.norms[first:], w.pairs(), groups, ahead, pace)
	for _, passed := range w.siftPassed[:n] {
		group, mask := unpack(passed)
		for row := first + group*groupRows; mask != 0; mask &= mask - 1 {
			w.scanRows(q+bits.TrailingZeros16(mask), w.vectors[row*w.rowBytes:], row, 1, ahead, 0)
			rescans++
		}
	}
	return rescans
}

// scanRows offers a query the groups at the start of stored, which begin with row first.
func (w *worker) scanRows(q int, stored []byte, first, groups int, ahead, pace uintptr) {
	query, found := w.queries[q], &w.tops[q]
	n := w.scan(w.scanPassed, w.scores, query.values, stored, w.norms[first:],
		w.dim, groups, float32(query.length), found.bound(), ahead, pace)
	changed := false
	for i, passed := range w.scanPassed[:n] {
		group, mask := unpack(passed)
		for ; mask != 0; mask &= mask - 1 {
			lane := bits.TrailingZeros16(mask)
			if row := first + group*groupRows + lane; row < len(w.ids) && found.offer(Hit{w.ids[row], w.scores[i*lanes+lane]}) {
				changed = true
			}
		}
	}
	if changed && q < w.sifted {
		w.panelLimits[q/panelQueries].set(q%panelQueries, w.limits(query, found.bound()))
	}
}

// address is only for prefetching, which never faults.
func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
